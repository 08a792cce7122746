"""Checks manifests and live objects against rules.

`inputs` gathers the objects, and `language` parses a policy into rules. `engine` applies one to the other, and
`reports` writes the findings. `run` does all that for one task.
"""
