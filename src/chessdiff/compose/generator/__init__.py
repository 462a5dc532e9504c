"""The generator: a diffusion model of positions, its training, and the puzzles sifted from it."""
