---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: clusters, fleet_role: audit}

- name: Audit manifests
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  roles:
    - role: keelson.cluster.audit
      # A local module starts in its playbook's folder, which here is inside the collection.
      audit_base: "{{ '.' | realpath }}"
