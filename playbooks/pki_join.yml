---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: members}

- name: Join with a token
  hosts: "{{ groups | keelson.cluster.hosts_for('members') or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Join with a token
      ansible.builtin.import_role:
        name: keelson.cluster.pki
        tasks_from: join
