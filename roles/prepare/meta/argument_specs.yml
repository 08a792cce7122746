---
argument_specs:
  main:
    short_description: Ready a running cluster for this collection
    description: Installs the CRDs with M(keelson.cluster.cluster_prepare).
    author: The keelson.cluster maintainers
    options:
      prepare_bind_admins:
        description: Also bind the group of C(admin.conf) to C(cluster-admin).
        type: bool
        default: false
