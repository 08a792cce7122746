"""Plans what cloudflared runs from: its Deployment, its configuration and its credentials."""
