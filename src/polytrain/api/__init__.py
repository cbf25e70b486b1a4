"""The functions that users call, and the registry of the names that they may pass."""
