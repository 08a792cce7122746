"""Writes values to a store, for the module `kms_secret`.

`desired` reads the task's options, `importing` takes values from a .env file or a Secret, `rotation` remembers which
generated values were already replaced, and `reconcile` compares all that with the store and writes what differs.
"""
