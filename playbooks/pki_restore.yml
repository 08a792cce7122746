---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require a PKI host
      ansible.builtin.import_tasks: tasks/require_hosts.yml
      vars:
        wanted_hosts: "{{ ['pki_authority'] | select('in', groups) | map('extract', groups) | flatten }}"
        wanted_description: in the group pki_authority

- name: Restore each authority
  hosts: "{{ ['pki_authority'] | select('in', groups) | default('!all', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Restore each authority
      ansible.builtin.import_role:
        name: keelson.cluster.pki
        tasks_from: restore
