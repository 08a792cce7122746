---
# Generated from the module's documentation by `make format`.
argument_specs:
  main:
    short_description: Publish Services under public hostnames, through Cloudflare tunnels
    description:
      - Calls M(keelson.cluster.cloudflare_tunnel), and registers C(tunnel_result) and C(tunnel_resources_result).
    author: The keelson.cluster maintainers
    options:
      tunnel_name:
        description: The tunnel's name. Without it, no tunnel of the task's own is reconciled.
        type: str
      tunnel_former_name:
        description:
          - The O(tunnel_name) that the tunnel had until now. It is renamed in place, and keeps its id and its secret.
        type: str
      tunnel_state:
        description:
          - V(absent) removes our records, the tunnel, and the O(tunnel_connector) and O(tunnel_credentials_file)
            if they are given.
        type: str
        choices:
          - present
          - absent
        default: present
      tunnel_ingress:
        description:
          - The rules, of which the first match wins. Required for O(tunnel_state=present), unless O(tunnel_hostnames_from)
            is given.
          - Unless the last has no hostname and no path, one is added that answers 404.
          - M(keelson.cluster.cloudflare_tunnel) describes its fields.
        type: list
        elements: dict
      tunnel_hostnames_from:
        description:
          - Publish the hostnames of Ingress or HTTPRoute objects, and send them to their controller or Gateway.
          - M(keelson.cluster.cloudflare_tunnel) describes its fields.
        type: list
        elements: dict
      tunnel_max_removals:
        description:
          - How many hostnames one run may remove from a tunnel. With more, it changes nothing and fails.
          - By default half of them, but at least 2 and at most 5.
        type: int
      tunnel_allow_removal:
        description:
          - Remove these whatever O(tunnel_max_removals) and O(tunnel_max_teardowns) say, and although O(tunnel_hostnames_from)
            lists nothing.
          - V(true), or a list of hostnames and of resources as C(namespace/name).
        type: raw
      tunnel_dns:
        description:
          - Whether to keep DNS records. With V(false), no zone or record is read or written.
        type: bool
        default: true
      tunnel_config_src:
        description:
          - Whether the rules live at Cloudflare or in the connector's file.
          - By default an existing tunnel keeps its mode, and a new one is V(cloudflare).
          - A local tunnel can become V(cloudflare), but never the other way.
        type: str
        choices:
          - local
          - cloudflare
      tunnel_secret:
        description:
          - The tunnel's secret, as 32 or more bytes in base64. Change it to rotate.
          - By default a new tunnel gets a random one, and an existing tunnel keeps its own.
        type: str
        no_log: true
      tunnel_drop_connections:
        description:
          - After a rotation, drop every connection, so that only holders of the new secret come back.
        type: bool
        default: false
      tunnel_connector:
        description:
          - Run cloudflared in Kubernetes.
          - M(keelson.cluster.cloudflare_tunnel) describes its fields.
        type: dict
      tunnel_credentials_file:
        description:
          - Write the credentials to this file, with mode 0600, for a cloudflared on the host.
        type: path
      tunnel_list:
        description:
          - Several tunnels. The options that an entry does not have hold for all of them.
          - A hostname moves from one of them to another with no O(tunnel_take_over).
          - M(keelson.cluster.cloudflare_tunnel) describes its fields.
        type: list
        elements: dict
      tunnel_zones:
        description:
          - Look for our old records only in these zones and the hostnames' own. By default, in every zone.
        type: list
        elements: str
      tunnel_wait:
        description:
          - Whether to wait until the connector has rolled out and Cloudflare reports a connection.
          - By default a run waits if it has started or changed the pods of O(tunnel_connector), and otherwise fails
            at once if they do not serve. V(true) waits in every run, also for a connector that runs elsewhere.
          - With V(false), a connector that is not up yet is no failure. One that has served and no longer does
            still is.
        type: bool
      tunnel_wait_timeout:
        description:
          - Seconds for a tunnel's waits, which are O(tunnel_wait), those for its connectors, and those on removal.
        type: float
        default: 300
      tunnel_take_over:
        description:
          - Replace what is not ours. V(true), or a list of hostnames, connectors as C(namespace/name) and file
            paths, with C(*) as a wildcard.
        type: raw
      tunnel_allow_stranding:
        description:
          - Stop serving a name that someone else's CNAME routes to the tunnel. V(true), or a list of hostnames.
        type: raw
      tunnel_allow_access_removal:
        description:
          - Serve a name without the C(access) check that it has today. V(true), or a list of hostnames.
        type: raw
      tunnel_allow_everyone:
        description:
          - Publish a name whose Access policy or check could admit anybody. V(true), or a list of hostnames.
        type: raw
      tunnel_allow_unserved:
        description:
          - Pass although visitors cannot reach a name, as when its zone is pending or its tunnel is down.
          - V(true), or a list of hostnames, of tunnels' names and of resources as C(namespace/name).
        type: raw
      tunnel_cluster_id:
        description:
          - What tells this cluster from others, in tunnel names and ownership marks. By default the UID of the
            namespace C(kube-system).
          - Set it from the start if a rebuilt cluster is to keep its tunnels.
        type: str
      tunnel_resources:
        description: Also reconcile the CloudflareTunnel resources, each with its own credentials.
        type: bool
        default: false
      tunnel_namespace:
        description:
          - Reconcile only the resources in this namespace.
        type: str
      tunnel_label_selector:
        description:
          - Reconcile only the resources that match.
        type: str
      tunnel_allow_container_overrides:
        description:
          - Honour C(spec.container). V(true), or a list of resources as C(namespace/name).
        type: raw
      tunnel_replace_catch_all:
        description:
          - Replace the one rule of cloudflare-tunnel-operator, which serves any hostname, by one for C(spec.domain).
          - V(true), or a list of resources as C(namespace/name).
        type: raw
      tunnel_finalizer:
        description:
          - V(true) puts a finalizer on each resource, and tears down those that were deleted.
          - V(false) takes the finalizer off and tears nothing down. By default, finalizers are left as they are.
        type: bool
      tunnel_max_teardowns:
        description:
          - How many deleted resources one run tears down. The others fail, and are left for a later run.
        type: int
        default: 3
      tunnel_api_token:
        description:
          - A Cloudflare API token. Falls back to E(CLOUDFLARE_API_TOKEN) and E(CLOUDFLARE_TOKEN).
        type: str
        no_log: true
      tunnel_account_id:
        description:
          - The account's id. Falls back to E(CLOUDFLARE_ACCOUNT_ID).
        type: str
      tunnel_api_url:
        description:
          - The API's base URL. It must be https, except on loopback.
        type: str
        default: https://api.cloudflare.com/client/v4
      tunnel_rate_limit_wait:
        description:
          - Seconds that a request may wait for a rate limit to end. Cloudflare's block lasts 300.
        type: float
        default: 330
