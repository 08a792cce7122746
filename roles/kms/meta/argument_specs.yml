---
# Generated from the module's documentation by `make format`.
argument_specs:
  main:
    short_description: Keep Kubernetes Secrets equal to paths in a secret store
    description:
      - Calls M(keelson.cluster.kms_secret_sync), and registers C(kms_result).
      - Set the connection with C(module_defaults) for C(group/keelson.cluster.kubernetes).
    author: The keelson.cluster maintainers
    options:
      kms_secrets:
        description:
          - Secrets to sync, in place of the KMSSecret resources. An empty list syncs none; null counts as unset.
          - M(keelson.cluster.kms_secret_sync) describes its fields.
        type: list
        elements: dict
      kms_files:
        description:
          - Paths and globs of YAML files, each with the C(version) 1 and a list C(secrets) of entries as in O(kms_secrets).
          - Their templates need no tag. A pattern that matches nothing fails, and a file that cannot be read stops
            pruning.
        type: list
        elements: path
      kms_base:
        description:
          - The folder that O(kms_files) are relative to.
        type: path
      kms_set_name:
        description:
          - Names this task's O(kms_secrets) and O(kms_files), so that O(kms_prune) can tell them from those of
            other tasks.
        type: str
      kms_resources:
        description:
          - Whether to sync the KMSSecret resources.
          - By default, only when neither O(kms_secrets) nor O(kms_files) is given.
        type: bool
      kms_namespace:
        description:
          - Sync only the resources in this namespace. Also the default for C(kms_secrets[].namespace).
        type: str
      kms_label_selector:
        description:
          - Sync only the resources that match, such as C(team=shop,tier!=test).
        type: str
      kms_only_path:
        description:
          - Sync only the sources at or below this path in the store, and the recursive sources above it.
          - The task fails if none of them reads the path. Nothing is pruned.
        type: str
      kms_emergency:
        description:
          - Says that the values at O(kms_only_path) must be replaced.
          - A Secret that is pinned to a version of them then fails.
        type: bool
        default: false
      kms_api_groups:
        description:
          - The API groups in which to look for KMSSecrets. At least one must be served.
        type: list
        elements: str
        default:
          - secrets.lux.network
          - kms.hanzo.ai
      kms_allowed_hosts:
        description:
          - What a resource's C(hostAPI) may be. Host, port and whether it is C(https) must all match.
          - By default only C(zap.kms.svc.cluster.local). With O(kms_endpoint), no resource chooses its host.
        type: list
        elements: str
      kms_allowed_paths:
        description:
          - Maps a namespace, with C(*) as a wildcard, to the paths at or below which its resources may read.
          - A path may start with C(env:), and C({namespace}) in it stands for the resource's namespace.
          - By default a resource is kept to C(secret/{namespace}) in Vault, and to C({namespace}) in luxfi/kms.
        type: dict
      kms_mnemonic_namespace:
        description:
          - Where a resource of Hanzo's kms-operator has its Secret C(NAME-mnemonic), if that is not beside it.
          - An empty string turns this off.
        type: str
        default: hanzo
      kms_allow_shared_mnemonic:
        description:
          - Let resources use a Secret in O(kms_mnemonic_namespace) that is not named after them.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_tls_warn_days:
        description:
          - Warn of a TLS Secret whose certificate expires within this many days.
        type: int
        default: 30
      kms_take_over:
        description:
          - Replace the data of a Secret that neither this module nor a KMSSecret operator wrote, and remove its
            owners.
          - V(true), or a list of the Secrets as C(namespace/name), with C(*) as a wildcard.
        type: raw
      kms_allow_cross_namespace:
        description:
          - Let a resource write a Secret in another namespace than its own.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_allow_key_loss:
        description:
          - Let a Secret lose three or more keys that are over half of it, which is how a half-restored store looks.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_allow_replace:
        description:
          - Delete and make anew a Secret whose type must change, or that is immutable and differs.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_allow_deletion:
        description:
          - Let a Secret be pruned, or a selector's copy be removed, although it is in use or goes with most of
            its set.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_allow_old_values:
        description:
          - Do not await the restart of a workload, and do not fail while it has old values.
          - V(true), or a list of the workloads as for O(kms_take_over).
        type: raw
      kms_allow_skipped_names:
        description:
          - Leave out the names in the store that cannot be keys of a Secret.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_allow_bad_certificate:
        description:
          - Write a TLS Secret whose certificate is unreadable, expired or not yet valid, unless it replaces one
            that works.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_allow_pinned:
        description:
          - Let an O(kms_emergency) sync pass a Secret that is pinned to a version.
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_prune:
        description:
          - Delete our Secrets and ConfigMaps whose resource is gone or names them no more, or that have left O(kms_set_name).
          - V(true), or a list of the Secrets as for O(kms_take_over).
        type: raw
      kms_restart:
        description:
          - Restart each workload with the annotation C(keelson.cluster/auto-reload) when something that it uses
            changes.
          - Without the right to list workloads, no Secret's data is changed, and with V(true) none is created either.
        type: bool
      kms_restart_batch:
        description:
          - How many workloads restart at a time.
          - By default, 3.
          - Each batch is awaited, and a failed rollout stops the rest.
        type: int
      kms_restart_timeout:
        description:
          - Seconds that each rollout may take.
        type: float
        default: 300
      kms_store:
        description:
          - The kind of store. V(zap) is luxfi/kms, and V(vault) is the KV engine of Vault or OpenBao.
        type: str
        choices:
          - zap
          - vault
        default: zap
      kms_endpoint:
        description:
          - luxfi/kms as C(host:port), or C(https://host:port) for TLS. It overrides every KMSSecret's C(hostAPI).
          - Falls back to E(KEELSON_KMS_ENDPOINT), and where there is no C(hostAPI) to C(zap.kms.svc.cluster.local).
        type: str
      kms_zap_port:
        description:
          - The ZAP port of every C(hostAPI), like the operator's C(ZAP_PORT).
          - By default it is the port in C(hostAPI), or 9999 if that has none or the web's own (80 or 443).
        type: int
      kms_ca_cert:
        description:
          - Path of the CA that verifies an C(https) KMS. By default, the system's CAs.
        type: path
      kms_timeout:
        description:
          - Seconds to wait for a connection to the store, and for each of its replies.
        type: float
        default: 5
      kms_node_id:
        description:
          - The name to give a KMS that has an ACL. By default each connection has a random one.
        type: str
      kms_node_id_timeout:
        description:
          - Seconds to wait for our turn while other runs use the same O(kms_node_id).
        type: float
        default: 600
      kms_min_generation:
        description:
          - The oldest generation of the ZAP protocol to accept. With O(kms_mnemonic), V(plain) is never accepted.
        type: str
        choices:
          - plain
          - sealed
          - signed
          - bound
        default: plain
      kms_vault_addr:
        description:
          - The URL of Vault or OpenBao.
          - Falls back to E(VAULT_ADDR).
          - Each C(BAO_) variable beats its C(VAULT_) one.
        type: str
      kms_vault_ca_cert:
        description:
          - Path of the CA that verifies Vault.
          - Falls back to E(VAULT_CACERT) or E(VAULT_CAPATH), and then to the system's CAs.
        type: path
      kms_vault_namespace:
        description:
          - The namespace in Vault Enterprise or OpenBao. Falls back to E(VAULT_NAMESPACE).
        type: str
      kms_vault_token:
        description:
          - A token for Vault. Falls back to E(VAULT_TOKEN), and then to the one that C(vault login) saved.
        type: str
        no_log: true
      kms_vault_role_id:
        description:
          - Logs in to Vault by AppRole, with this role id. Falls back to E(VAULT_ROLE_ID).
        type: str
      kms_vault_secret_id:
        description:
          - The secret id for O(kms_vault_role_id). Falls back to E(VAULT_SECRET_ID).
        type: str
        no_log: true
      kms_vault_role:
        description:
          - Logs in to Vault as this role, by O(kms_vault_auth_method).
        type: str
      kms_vault_jwt:
        description:
          - The JWT for O(kms_vault_role).
          - For a Kubernetes login it defaults to the token of the pod in which the task runs.
        type: str
        no_log: true
      kms_vault_auth_method:
        description:
          - How to log in as O(kms_vault_role). By default, with a Kubernetes service account.
        type: str
        choices:
          - kubernetes
          - jwt
          - cert
      kms_vault_auth_mount:
        description:
          - Where Vault has the login method enabled. By default, at the method's own name.
        type: str
      kms_vault_client_cert:
        description:
          - Path of a certificate for mutual TLS, and for the login V(cert). Falls back to E(VAULT_CLIENT_CERT).
        type: path
      kms_vault_client_key:
        description:
          - Path of its key. Falls back to E(VAULT_CLIENT_KEY).
        type: path
      kms_vault_tls_server_name:
        description:
          - The name in Vault's certificate, if it is not that in O(kms_vault_addr).
          - Falls back to E(VAULT_TLS_SERVER_NAME).
        type: str
      kms_mnemonic:
        description:
          - The BIP-39 words of our identity at a signed or bound KMS. Falls back to E(KEELSON_KMS_MNEMONIC).
        type: str
        no_log: true
      kms_service_path:
        description:
          - Which of the mnemonic's identities to use. Falls back to E(KEELSON_KMS_SERVICE_PATH).
        type: str
