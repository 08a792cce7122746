---
- name: Reconcile the declared tunnels
  keelson.cluster.cloudflare_tunnel:
    # Generated from the module's documentation by `make format`.
    name: "{{ tunnel_name | default(omit) }}"
    former_name: "{{ tunnel_former_name | default(omit) }}"
    state: "{{ tunnel_state | default(omit) }}"
    ingress: "{{ tunnel_ingress | default(omit) }}"
    hostnames_from: "{{ tunnel_hostnames_from | default(omit) }}"
    max_removals: "{{ tunnel_max_removals | default(omit) }}"
    allow_removal: "{{ tunnel_allow_removal | default(omit) }}"
    dns: "{{ tunnel_dns | default(omit) }}"
    config_src: "{{ tunnel_config_src | default(omit) }}"
    tunnel_secret: "{{ tunnel_secret | default(omit) }}"
    drop_connections: "{{ tunnel_drop_connections | default(omit) }}"
    connector: "{{ tunnel_connector | default(omit) }}"
    credentials_file: "{{ tunnel_credentials_file | default(omit) }}"
    tunnels: "{{ tunnel_list | default(omit) }}"
    zones: "{{ tunnel_zones | default(omit) }}"
    wait: "{{ tunnel_wait | default(omit) }}"
    wait_timeout: "{{ tunnel_wait_timeout | default(omit) }}"
    take_over: "{{ tunnel_take_over | default(omit) }}"
    allow_stranding: "{{ tunnel_allow_stranding | default(omit) }}"
    allow_access_removal: "{{ tunnel_allow_access_removal | default(omit) }}"
    allow_everyone: "{{ tunnel_allow_everyone | default(omit) }}"
    allow_unserved: "{{ tunnel_allow_unserved | default(omit) }}"
    cluster_id: "{{ tunnel_cluster_id | default(omit) }}"
    api_token: "{{ tunnel_api_token | default(omit) }}"
    account_id: "{{ tunnel_account_id | default(omit) }}"
    api_url: "{{ tunnel_api_url | default(omit) }}"
    rate_limit_wait: "{{ tunnel_rate_limit_wait | default(omit) }}"
  register: tunnel_result
  # Ansible shows no diff of a failed task, so `reconcile` lets it pass here and fails in its summary.
  failed_when: tunnel_result is failed and keelson_reports_failure is undefined
