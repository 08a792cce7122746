---
argument_specs:
  main:
    short_description: Keep Kubernetes Secrets equal to paths in a KMS
    description:
      - Calls M(keelson.cluster.kms_secret_sync), which describes each option in full, and registers C(kms_result).
      - Set the connection with C(module_defaults) for C(group/keelson.cluster.kubernetes).
    author: The keelson.cluster maintainers
    options:
      kms_secrets:
        description: Secrets to sync, in place of the KMSSecret resources.
        type: list
        elements: dict
      kms_resources:
        description: Whether to sync the KMSSecret resources. By default, only without O(kms_secrets).
        type: bool
      kms_namespace:
        description: Sync only the resources in this namespace.
        type: str
      kms_label_selector:
        description: Sync only the resources that match.
        type: str
      kms_endpoint:
        description: The KMS as C(host:port), in place of every C(hostAPI).
        type: str
      kms_zap_port:
        description: The ZAP port of every C(hostAPI).
        type: int
      kms_ca_cert:
        description: The CA that verifies an C(https) KMS.
        type: path
      kms_timeout:
        description: Seconds to wait for the KMS.
        type: float
      kms_node_id:
        description: The name to give a KMS that has an ACL.
        type: str
      kms_take_over:
        description: Which Secrets that are not ours may be replaced.
        type: raw
      kms_allow_cross_namespace:
        description: Which Secrets a resource may write from another namespace.
        type: raw
      kms_allow_key_loss:
        description: Which Secrets may lose most of their keys.
        type: raw
      kms_set_name:
        description: Names this run's O(kms_secrets), for pruning.
        type: str
      kms_only_path:
        description: Sync only the sources at or below this path.
        type: str
      kms_api_groups:
        description: Where to look for KMSSecrets.
        type: list
        elements: str
      kms_mnemonic:
        description: The words of our identity.
        type: str
        no_log: true
      kms_service_path:
        description: The service path of our identity.
        type: str
      kms_min_generation:
        description: The oldest generation of the protocol to accept.
        type: str
      kms_allowed_hosts:
        description: What a resource's C(hostAPI) may be.
        type: list
        elements: str
      kms_allowed_paths:
        description: The paths that each namespace may read.
        type: dict
      kms_allow_replace:
        description: Which Secrets may be deleted and made anew.
        type: raw
      kms_prune:
        description: Which of our Secrets are deleted once their source is gone.
        type: raw
      kms_restart:
        description: Whether to restart the workloads that opt in.
        type: bool
      kms_restart_batch:
        description: How many restarts to await at a time.
        type: int
      kms_restart_timeout:
        description: Seconds that each rollout may take.
        type: float
