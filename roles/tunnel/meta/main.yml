---
galaxy_info:
  author: The keelson.cluster maintainers
  description: Publishes Services under public hostnames, through Cloudflare tunnels.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
