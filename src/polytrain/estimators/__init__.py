"""Models of tables: preprocessing and a network, fitted, stored and used together."""
