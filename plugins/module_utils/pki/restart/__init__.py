"""Deals with a host's running components: it restarts them, and checks their health."""
