"""Holds one table for each distribution: its CAs, its certificates, and the flags that read them."""
