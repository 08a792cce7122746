"""Reads the language of policies.

`policy` parses a file, and `parser` turns each rule into `clauses`, which test values with `operators` at `paths`.
"""
