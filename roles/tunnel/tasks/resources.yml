---
- name: Reconcile the CloudflareTunnel resources
  keelson.cluster.cloudflare_tunnel:
    # Generated from the module's documentation by `make format`.
    allow_removal: "{{ tunnel_allow_removal | default(omit) }}"
    drop_connections: "{{ tunnel_drop_connections | default(omit) }}"
    zones: "{{ tunnel_zones | default(omit) }}"
    wait: "{{ tunnel_wait | default(omit) }}"
    wait_timeout: "{{ tunnel_wait_timeout | default(omit) }}"
    take_over: "{{ tunnel_take_over | default(omit) }}"
    allow_stranding: "{{ tunnel_allow_stranding | default(omit) }}"
    allow_access_removal: "{{ tunnel_allow_access_removal | default(omit) }}"
    allow_everyone: "{{ tunnel_allow_everyone | default(omit) }}"
    allow_unserved: "{{ tunnel_allow_unserved | default(omit) }}"
    cluster_id: "{{ tunnel_cluster_id | default(omit) }}"
    resources: "{{ true }}"
    namespace: "{{ tunnel_namespace | default(omit) }}"
    label_selector: "{{ tunnel_label_selector | default(omit) }}"
    allow_container_overrides: "{{ tunnel_allow_container_overrides | default(omit) }}"
    replace_catch_all: "{{ tunnel_replace_catch_all | default(omit) }}"
    finalizer: "{{ tunnel_finalizer | default(omit) }}"
    max_teardowns: "{{ tunnel_max_teardowns | default(omit) }}"
    api_url: "{{ tunnel_api_url | default(omit) }}"
    rate_limit_wait: "{{ tunnel_rate_limit_wait | default(omit) }}"
  register: tunnel_resources_result
