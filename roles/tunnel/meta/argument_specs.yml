---
argument_specs:
  main:
    short_description: Publish Services under public hostnames, through Cloudflare tunnels
    description:
      - Calls M(keelson.cluster.cloudflare_tunnel), which describes each option in full, and registers
        C(tunnel_result) and C(tunnel_resources_result).
    author: The keelson.cluster maintainers
    options:
      tunnel_name:
        description: The tunnel's name. Without it, no tunnel of the task's own is reconciled.
        type: str
      tunnel_state:
        description: V(present) or V(absent).
        type: str
      tunnel_api_token:
        description: A Cloudflare API token.
        type: str
        no_log: true
      tunnel_account_id:
        description: The account's id.
        type: str
      tunnel_ingress:
        description: The rules.
        type: list
        elements: dict
      tunnel_config_src:
        description: Where the rules live, V(local) or V(cloudflare).
        type: str
      tunnel_secret:
        description: The tunnel's secret. Change it to rotate.
        type: str
        no_log: true
      tunnel_connector:
        description: Where and how to run cloudflared in Kubernetes.
        type: dict
      tunnel_credentials_file:
        description: Where to write the credentials, for a cloudflared on the host.
        type: path
      tunnel_api_url:
        description: The API's base URL.
        type: str
      tunnel_rate_limit_wait:
        description: Seconds to wait for a rate limit to end.
        type: float
      tunnel_zones:
        description: The zones in which to look for our old records.
        type: list
        elements: str
      tunnel_drop_connections:
        description: Drop the old connections after a rotation.
        type: bool
      tunnel_wait:
        description: Wait for a healthy connection.
        type: bool
      tunnel_wait_timeout:
        description: Seconds for a tunnel's waits.
        type: float
      tunnel_take_over:
        description: Which hostnames, connectors and files that are not ours may be replaced.
        type: raw
      tunnel_allow_stranding:
        description: Which of other people's CNAMEs may stop being served.
        type: raw
      tunnel_allow_access_removal:
        description: Which hostnames may lose their Access check.
        type: raw
      tunnel_cluster_id:
        description: What tells this cluster from others.
        type: str
      tunnel_resources:
        description: Reconcile the CloudflareTunnel resources.
        type: bool
      tunnel_namespace:
        description: Reconcile only the resources in this namespace.
        type: str
      tunnel_label_selector:
        description: Reconcile only the resources that match.
        type: str
      tunnel_allow_container_overrides:
        description: Which resources may choose the connector's program.
        type: raw
      tunnel_replace_catch_all:
        description: Which resources lose the original operator's catch-all rule.
        type: raw
      tunnel_finalizer:
        description: Tear down the tunnels of deleted resources.
        type: bool
      tunnel_max_teardowns:
        description: How many of those one run tears down.
        type: int
