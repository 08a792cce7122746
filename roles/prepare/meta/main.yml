---
galaxy_info:
  author: The keelson.cluster maintainers
  description: Readies a running cluster for this collection.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
