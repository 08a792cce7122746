"""Proves that Argo CD took a running workload over and changed nothing.

A `contract` says what is expected. `render` builds the manifests from git, `observe` reads the clusters, `drift`
compares the two, and `verify` judges the resulting observation. `proof` runs those in order.
"""
