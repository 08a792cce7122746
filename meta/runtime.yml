---
requires_ansible: ">=2.16.0"
action_groups:
  kubernetes:
    - argocd_adoption_contract
    - argocd_adoption_proof
    - argocd_adoption_rehearsal
    - cloudflare_tunnel
    - cluster_info
    - cluster_install
    - cluster_prepare
    - external_secrets_import
    - kms_secret
    - kms_secret_sync
    - manifest_audit
  kms:
    - external_secrets_import
    - kms_secret
    - kms_secret_sync
  cloudflare:
    - cloudflare_tunnel
    - cloudflare_tunnel_info
plugin_routing:
  modules:
    cloudflare_tunnel:
      action_plugin: keelson.cluster.in_process
    cluster_install:
      action_plugin: keelson.cluster.in_process
    kms_secret_sync:
      action_plugin: keelson.cluster.in_process
    manifest_audit:
      action_plugin: keelson.cluster.in_process
