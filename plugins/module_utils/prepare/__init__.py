"""Installs the CRDs, accounts and bindings that the other jobs need in a cluster."""
