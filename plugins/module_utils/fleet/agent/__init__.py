"""Runs `reconcile` again and again inside a cluster, for its own KMSSecret and CloudflareTunnel resources."""
