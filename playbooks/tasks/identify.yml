---
- name: Require a pin
  ansible.builtin.fail:
    msg: This run may not see the other clusters, so set cluster_uid for {{ inventory_hostname }}.
  when: cluster_uid is undefined and cluster_require_uid | default(false) | bool

- name: Ask which cluster this is
  keelson.cluster.cluster_info:
    uid: "{{ cluster_uid | default(omit) }}"
  register: cluster_identity

# A host outside this run is known by its pin alone.
- name: Refuse two hosts that reach one cluster
  ansible.builtin.fail:
    msg: >-
      {{ cluster_twins | join(' and ') }} reach the same cluster, so none of them was touched.
      Correct their cluster_connection.
  vars:
    cluster_all: "{{ groups.clusters | default([]) | map('extract', hostvars) }}"
    cluster_twins: >-
      {{ (cluster_all | selectattr('cluster_identity.uid', 'defined') | selectattr('cluster_identity', 'succeeded')
                      | selectattr('cluster_identity.uid', 'eq', cluster_identity.uid) | map(attribute='inventory_hostname')
          + cluster_all | selectattr('cluster_uid', 'defined') | selectattr('cluster_uid', 'eq', cluster_identity.uid)
                        | map(attribute='inventory_hostname')) | unique | sort }}
  when: cluster_twins | length > 1
