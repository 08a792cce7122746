---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tags: [always]
  tasks:
    - name: Require clusters
      ansible.builtin.import_tasks: tasks/require_clusters.yml

- name: Reconcile each cluster
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  tasks:
    - name: Run every step, even after one has failed
      block:
        - name: Secrets
          ansible.builtin.import_role:
            name: keelson.cluster.kms
          tags: [secrets]
      always:
        - name: Tunnels
          ansible.builtin.import_role:
            name: keelson.cluster.tunnel
          when: tunnel_name is defined or tunnel_resources | default(false) | bool
          tags: [tunnels]
