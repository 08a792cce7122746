---
galaxy_info:
  author: The keelson.cluster maintainers
  description: Proves that Argo CD took a running workload over and changed nothing.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
