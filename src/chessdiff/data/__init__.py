"""From labelled puzzles to batches: the database, labels, splits and the cache."""
