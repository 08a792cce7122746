---
galaxy_info:
  author: The keelson.cluster maintainers
  description: Keeps Kubernetes Secrets equal to paths in a secret store.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
