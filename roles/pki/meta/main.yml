---
galaxy_info:
  author: The keelson.cluster maintainers
  description: Makes and maintains the certificates and kubeconfigs of Kubernetes clusters.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
