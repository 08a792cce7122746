"""Holds the secret stores, behind one interface.

`base` defines it, `zap` implements it for luxfi/kms and `vault` for Vault and OpenBao, and `options` builds
the store that a task or an entry selects. Planning, pruning and restarts know only `base`.
"""
