"""Turns the ExternalSecrets of a cluster into files of entries, and compares each with its Secret."""
