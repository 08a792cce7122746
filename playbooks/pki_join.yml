---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require a PKI host
      ansible.builtin.import_tasks: tasks/require_hosts.yml
      vars:
        wanted_hosts: "{{ ['kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | map('extract', groups) | flatten }}"
        wanted_description: in the groups kube_control_plane, etcd or kube_node

- name: Join with a token
  hosts: "{{ ['kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | default('!all', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Join with a token
      ansible.builtin.import_role:
        name: keelson.cluster.pki
        tasks_from: join
