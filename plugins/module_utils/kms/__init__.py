"""Keeps Kubernetes Secrets equal to paths in a secret store.

`declare` reads what is wanted, `stores` fetches the values, `targets` plans each Secret, and `restart` rolls the
workloads that use it. `sync` runs those in order. `values` goes the other way, and writes to a store.
"""
