---
kms_store: vault
audit_packs: [pss-baseline]
audit_live:
  - {kind: Deployment, namespace: shop}
