"""Finds the targets that nothing declares any more, and holds back the deletions that look like an accident."""
