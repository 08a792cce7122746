"""Restarts the workloads that use a changed Secret, once, and names those that keep the old values."""
