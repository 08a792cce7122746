---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: pki}

- name: Bootstrap the PKI
  hosts: "{{ groups | keelson.cluster.hosts_for('pki') or '!all' }}"
  gather_facts: false
  strategy: linear
  roles:
    - keelson.cluster.pki
