"""Defines what all parts of the audit share: subjects, the joins between them, and findings with their places."""
