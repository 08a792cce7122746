---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: authorities}

- name: Back up each authority
  hosts: "{{ groups | keelson.cluster.hosts_for('authorities') or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Back up
      block:
        - name: Back up each authority
          ansible.builtin.import_role:
            name: keelson.cluster.pki
            tasks_from: backup
      always:
        - name: Publish the failures
          ansible.builtin.import_tasks: tasks/publish_failures.yml
