"""The boosting system: its columns, the model that rates, and the run that trains it."""
