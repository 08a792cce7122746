"""Deals with a host's running components: it restarts them, checks their health, and asks who depends on a CA."""
