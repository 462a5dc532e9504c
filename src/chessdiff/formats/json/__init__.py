"""JSON and JSON Lines: their values one at a time, and the values as records."""
