"""The pack `schema`: finds what the API server's strict validation would refuse, with no cluster.

`built_in` and `custom` make JSON schemas, from Kubernetes' own definitions and from CRDs. `refusals` adds what the
server demands beyond its definitions, and `consistency` what no schema can express. `check` applies them all.
"""
