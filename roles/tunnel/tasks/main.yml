---
- name: Reconcile both kinds of tunnel, even if the first fails
  block:
    - name: Reconcile the declared tunnel
      keelson.cluster.cloudflare_tunnel:
        # Generated from the module's documentation by `make format`.
        name: "{{ tunnel_name | default(omit) }}"
        state: "{{ tunnel_state | default(omit) }}"
        ingress: "{{ tunnel_ingress | default(omit) }}"
        config_src: "{{ tunnel_config_src | default(omit) }}"
        tunnel_secret: "{{ tunnel_secret | default(omit) }}"
        drop_connections: "{{ tunnel_drop_connections | default(omit) }}"
        connector: "{{ tunnel_connector | default(omit) }}"
        credentials_file: "{{ tunnel_credentials_file | default(omit) }}"
        zones: "{{ tunnel_zones | default(omit) }}"
        wait: "{{ tunnel_wait | default(omit) }}"
        wait_timeout: "{{ tunnel_wait_timeout | default(omit) }}"
        take_over: "{{ tunnel_take_over | default(omit) }}"
        allow_stranding: "{{ tunnel_allow_stranding | default(omit) }}"
        allow_access_removal: "{{ tunnel_allow_access_removal | default(omit) }}"
        cluster_id: "{{ tunnel_cluster_id | default(omit) }}"
        api_token: "{{ tunnel_api_token | default(omit) }}"
        account_id: "{{ tunnel_account_id | default(omit) }}"
        api_url: "{{ tunnel_api_url | default(omit) }}"
        rate_limit_wait: "{{ tunnel_rate_limit_wait | default(omit) }}"
      when: tunnel_name is defined
      register: tunnel_result
  always:
    - name: Reconcile the CloudflareTunnel resources
      keelson.cluster.cloudflare_tunnel:
        # Generated from the module's documentation by `make format`.
        drop_connections: "{{ tunnel_drop_connections | default(omit) }}"
        zones: "{{ tunnel_zones | default(omit) }}"
        wait: "{{ tunnel_wait | default(omit) }}"
        wait_timeout: "{{ tunnel_wait_timeout | default(omit) }}"
        take_over: "{{ tunnel_take_over | default(omit) }}"
        allow_stranding: "{{ tunnel_allow_stranding | default(omit) }}"
        allow_access_removal: "{{ tunnel_allow_access_removal | default(omit) }}"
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
      when: tunnel_resources | default(false) | bool
      register: tunnel_resources_result
