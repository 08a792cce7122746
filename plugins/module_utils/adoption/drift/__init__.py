"""Finds the fields that a sync would change or leave behind, with dry runs and the objects' field managers."""
