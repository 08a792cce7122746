"""Makes the writes of a sync as dry runs, the way that Argo CD 3.5 makes them, and compares objects.

`respected` builds the manifest, and `writes` sends it with `patches` or `migration`. After a sync, `compare` looks for
drift, and `content` for changes since a baseline.
"""
