"""Proves that Argo CD took a running workload over and changed nothing.

A `contract` says what is expected. `render` builds the manifests from git, `observe` reads the clusters, `sync` tries
Argo CD's writes as dry runs, and `verify` judges the resulting observation. `proof` runs those in order.
"""
