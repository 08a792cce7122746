---
argument_specs:
  main:
    short_description: Ready a running cluster for this collection
    description: Installs the CRDs and the jobs' accounts with M(keelson.cluster.cluster_prepare).
    author: The keelson.cluster maintainers
    options:
      prepare_bind_admins:
        description: Also bind the group of C(admin.conf) to C(cluster-admin).
        type: bool
        default: false
      prepare_accounts:
        description: The jobs that get a service account.
        type: list
        elements: str
        default: [secrets, tunnels, audit, proof, reconcile, drift]
      prepare_proof_namespaces:
        description: Where the proof's account may read workloads.
        type: list
        elements: str
        default: []
