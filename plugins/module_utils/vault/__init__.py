"""Logs in to Vault or OpenBao, and reads and writes its KV engine."""
