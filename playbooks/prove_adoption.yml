---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: clusters, fleet_role: adoption}

- name: Prove an adoption
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ adoption_connection | default(cluster_connection) | default({}) }}"
  tasks:
    - name: Prove
      ansible.builtin.import_role:
        name: keelson.cluster.adoption
      vars:
        adoption_base: "{{ '.' | realpath }}"  # Otherwise files would be sought inside the collection.
