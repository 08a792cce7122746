---
# Variables for keelson.cluster.audit, run from the repository's root.
audit_paths: [examples/manifests]
audit_packs: [pss-restricted, references]
audit_policies: [examples/policies/shop.yml]
