---
- name: Require homes that outlive an AWX job
  keelson.cluster.require_durable:
    files: ["{{ pki_backup_dir | default(none) }}"]
    volume: "{{ keelson_volume | default(none) }}"
    authority: "{{ inventory_hostname }}"
    connection: "{{ ansible_connection | default('') }}"
  when: awx_job_id is defined and 'pki_authority' in group_names

- name: Read the inventory
  ansible.builtin.set_fact:
    pki_inspected_phase: "{{ pki_phase.name | default('') }}"
    pki_asked_at: "{{ now().timestamp() }}"
    pki_fact_names: "{{ ansible_facts | list }}"
    # A joined host stores these keys, so they never change, and a later one is left out unless it is set.
    pki_host_settings:
      groups: "{{ group_names }}"
      control_planes: >-
        {{ groups.kube_control_plane | default([]) | map('extract', hostvars) | map(attribute='pki_cluster', default='')
           | select('eq', hostvars[inventory_hostname].pki_cluster | default('')) | length }}
      has_etcd: >-
        {{ hostvars[inventory_hostname].pki_cluster | default('')
           in groups.etcd | default([]) | map('extract', hostvars) | map(attribute='pki_cluster', default='') }}
      kubelet_dir: "{{ pki_kubelet_dir | default(omit) }}"
      layout: "{{ pki_layout }}"
      root: "{{ pki_root | default(none) }}"
      cluster: "{{ pki_cluster }}"
      node_name: "{{ pki_node_name }}"
      address: "{{ pki_address | default(none) }}"
      api_endpoint: "{{ pki_api_endpoint | default(none) }}"
      api_port: "{{ pki_api_port | default(none) }}"
      service_cidr: "{{ pki_service_cidr }}"
      cluster_domain: "{{ pki_cluster_domain }}"
      api_sans: "{{ pki_api_sans }}"
      etcd_sans: "{{ pki_etcd_sans }}"
      drop_sans: "{{ pki_drop_sans }}"
      key_type: "{{ pki_key_type }}"
      ca_days: "{{ pki_ca_days }}"
      ca_path: "{{ pki_ca_path | default(none) }}"
      ca_subject: "{{ pki_ca_subject }}"
      generate_ca: "{{ pki_generate_ca }}"
      leaf_days: "{{ pki_leaf_days | default(none) }}"
      owner: "{{ pki_owner | default(none) }}"
      certificates: "{{ pki_certificates }}"
      extra_certificates: "{{ pki_extra_certificates }}"
      take_over: "{{ pki_take_over }}"
      actions: "{{ pki_actions }}"
      ports: "{{ pki_ports }}"
      timeout: "{{ pki_timeout }}"
      allow_downtime: "{{ pki_allow_downtime }}"
      signer_address: "{{ pki_signer_address | default(none) }}"
      signer_generate_certificate: "{{ pki_signer_generate_certificate }}"
  no_log: "{{ pki_actions | length > 0 }}"  # A command can hold a secret.
