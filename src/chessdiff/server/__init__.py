"""`chessdiff serve`: an HTTP API, and a page for people who keep away from terminals."""
