"""Implements the part of Go's templates with which a Secret's keys are built from a store's values.

`syntax` parses a template, `template` evaluates it, `functions` holds what it may call, and `formatting`
spells values as Go does. A template can come from a cluster object, so there are no loops, and its work and
output are bounded. No error quotes a template or a value, since either can hold a secret.
"""
