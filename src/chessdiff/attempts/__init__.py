"""Learn from people's attempts at puzzles, and simulate them."""
