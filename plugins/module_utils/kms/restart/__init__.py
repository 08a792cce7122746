"""Restarts the workloads that use a changed Secret, once, and fails while one that opted in has old values."""
