---
# Variables for keelson.cluster.reconcile. Vault's address and token come from VAULT_ADDR and VAULT_TOKEN.
kms_store: vault
kms_resources: true  # This also syncs the KMSSecret resources.
kms_secrets:
  - name: cache
    namespace: shop
    path: secret/shop/cache
    version: "{{ cache_version | default(omit) }}"  # To roll back, run with -e cache_version=1.
    template:
      URL: !unsafe "redis://:{{ .PASSWORD | urlquery | replace `+` `%20` }}@cache:6379"

  - name: registry
    namespace: shop
    path: secret/shop/registry
    registry: {server: registry.example.com}
