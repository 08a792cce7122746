"""Calls Cloudflare's API for tunnels and DNS. It knows nothing of our plans or our marks."""
