---
- name: Read the inventory
  ansible.builtin.set_fact:
    pki_host_settings:
      groups: "{{ group_names }}"
      root: "{{ pki_root }}"
      cluster: "{{ pki_cluster }}"
      node_name: "{{ pki_node_name }}"
      address: "{{ pki_address | default(none) }}"
      api_endpoint: "{{ pki_api_endpoint | default(none) }}"
      api_port: "{{ pki_api_port | default(none) }}"
      service_cidr: "{{ pki_service_cidr }}"
      cluster_domain: "{{ pki_cluster_domain }}"
      api_sans: "{{ pki_api_sans }}"
      etcd_sans: "{{ pki_etcd_sans }}"
      key_type: "{{ pki_key_type }}"
      ca_days: "{{ pki_ca_days }}"
      leaf_days: "{{ pki_leaf_days }}"
      extra_certificates: "{{ pki_extra_certificates }}"
      take_over: "{{ pki_take_over }}"

- name: Inspect each host
  keelson.cluster.pki_step:
    step: inspect
    settings: "{{ pki_host_settings }}"
  register: pki_inspection

- name: Plan  # noqa: run-once[task]
  keelson.cluster.pki_plan:
  run_once: true
  changed_when: false  # it would count against whichever host is first
  register: pki_planned

- name: Act on the plan
  ansible.builtin.include_tasks: act.yml
  when: inventory_hostname in pki_planned.orders or inventory_hostname in pki_planned.refusals
