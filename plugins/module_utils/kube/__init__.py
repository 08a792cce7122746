"""Talks to the Kubernetes API.

`options` and `kubeconfig` choose a cluster, `auth` logs in, and `client` makes the requests, with retries. `steps`
writes one planned object.
"""
