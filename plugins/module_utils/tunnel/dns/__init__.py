"""Reads an account's zones, and plans the records that route hostnames to a tunnel."""
