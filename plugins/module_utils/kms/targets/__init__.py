"""Plans the Secret or ConfigMap of one source: whose it is, which keys it gets, and which marks. Nothing here does
I/O.
"""
