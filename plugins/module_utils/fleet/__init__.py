"""Makes the decisions of the playbooks that act on many clusters, so that their YAML only carries them out.

`targets` chooses the hosts, and `variables` finds slips in their variables. `steps` is the table of what `reconcile`
can do to a cluster, `gate` decides which of those steps are wanted, and `run` takes them.
`report` words what came of it.
"""
