"""Keeps a Cloudflare tunnel, its DNS records and its connector as they were declared.

A task or a resource becomes a `spec`. Then `observe` reads, `plan` decides, `guards` refuses what would expose or
strand a name, and `apply` writes. `reconcile` runs those in order.
"""
