"""Holds the one policy for HTTP: proxies, trusted CAs, deadlines and retries. It needs only the standard library.

Each client adds its table of statuses, and the library that carries its requests.
"""
