"""PGN: its text cut into games, and the games as records."""
