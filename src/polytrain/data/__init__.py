"""Tables: reading them, splitting their rows, and turning their columns into numbers."""
