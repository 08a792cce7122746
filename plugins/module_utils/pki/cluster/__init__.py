"""Works on the running cluster through its API, from one of its hosts.

`dependants` asks what a rotation must know, `publish` hands out the trusted CAs, `pods` restarts workloads, and `check`
sees that the cluster works. Nodes have no Kubernetes library, so `api` uses the standard library alone.
"""
