"""Makes the decisions of the playbooks that act on many clusters, so that their YAML only carries them out.

`targets` chooses the hosts. `steps` is the table of what `reconcile` can do to a cluster, and `gate` decides which of
those steps run and whether the audit lets them write. `report` turns their results into the summary and the page.
"""
