---
galaxy_info:
  author: The keelson.cluster maintainers
  description: Checks manifests, rendered trees and live objects against rules.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
