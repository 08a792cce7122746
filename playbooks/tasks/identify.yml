---
- name: Require a pin
  ansible.builtin.fail:
    msg: This run may not see the other clusters, so set cluster_uid for {{ inventory_hostname }}.
  when: cluster_uid is undefined and cluster_require_uid | default(false) | bool

- name: Ask which cluster this is
  keelson.cluster.cluster_info:
    uid: "{{ cluster_uid | default(omit) }}"
  register: cluster_identity

- name: Refuse two hosts that reach one cluster
  keelson.cluster.require_distinct:
    uid: "{{ cluster_identity.uid }}"
    hosts: "{{ groups.clusters | default([]) | keelson.cluster.by_host(hostvars, {'pin': 'cluster_uid', 'identity': 'cluster_identity'}) }}"

- name: Note that the cluster is the right one
  ansible.builtin.set_fact:
    reconcile_passed: "{{ reconcile_passed + ['connection'] }}"
