"""A stand-in for the parts of Cloudflare's API that tunnels need. It shares no code with the collection."""
