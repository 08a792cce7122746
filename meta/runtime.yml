---
requires_ansible: ">=2.19.0"
action_groups:
  kubernetes:
    - cluster_prepare
    - kms_secret_sync
  kms:
    - kms_secret_sync
