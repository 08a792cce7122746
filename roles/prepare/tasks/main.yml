---
- name: Install the CRDs and bindings
  keelson.cluster.cluster_prepare:
    bind_admins: "{{ prepare_bind_admins }}"
  register: prepare_result
