"""Holds the built-in rules. They are written in the same language as a user's own."""
