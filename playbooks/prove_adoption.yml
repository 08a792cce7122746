---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require clusters
      ansible.builtin.import_tasks: tasks/require_clusters.yml

- name: Prove an adoption
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  roles:
    - role: keelson.cluster.adoption
      # Or files would be sought beside this playbook, inside the collection.
      adoption_base: "{{ '.' | realpath }}"
