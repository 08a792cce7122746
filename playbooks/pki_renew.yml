---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: pki}

- name: Renew the certificates
  hosts: "{{ groups | keelson.cluster.hosts_for('pki') or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Renew
      block:
        - name: Renew the certificates
          ansible.builtin.import_role:
            name: keelson.cluster.pki
            tasks_from: renew
      always:
        - name: Publish the failures
          ansible.builtin.import_tasks: tasks/publish_failures.yml
