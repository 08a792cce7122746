"""Keeps an Access application and its policies for each guarded hostname, and fills in the connector's own check."""
