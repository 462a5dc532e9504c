"""Train the boosting system: LightGBM's trees, the fold nets and stacks. `rating/boosting.py` runs it."""
