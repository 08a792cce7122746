"""Judges of what a user wanted from a run. None imports anything from the collection, or reads a run's result."""
