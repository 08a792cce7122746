"""Reads and writes one host's PKI folder. Every write survives a kill, as `folder` explains."""
