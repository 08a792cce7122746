"""Turns CloudflareTunnel resources into tunnels, and keeps their status and their finalizer."""
