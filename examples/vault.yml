---
# Variables for keelson.cluster.reconcile. Vault's address and token come from VAULT_ADDR and VAULT_TOKEN.
kms_resources: true  # Also sync the KMSSecret resources, which read from luxfi/kms.
kms_secrets:
  - name: cache
    namespace: shop
    store: vault
    path: secret/shop/cache
    version: "{{ cache_version | default(omit) }}"  # To roll back, run with -e cache_version=1.
    template:
      URL: !unsafe "redis://:{{ .PASSWORD | urlquery | replace `+` `%20` }}@cache:6379"

  - name: registry
    namespace: shop
    store: vault
    path: secret/shop/registry
    registry: {server: registry.example.com}
