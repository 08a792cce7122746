---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require a PKI host
      ansible.builtin.import_tasks: tasks/require_hosts.yml
      vars:
        wanted_hosts: "{{ ['pki_authority', 'kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | map('extract', groups) | flatten }}"
        wanted_description: in the groups pki_authority, kube_control_plane, etcd or kube_node

- name: Renew the certificates
  hosts: "{{ ['pki_authority', 'kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | default('!all', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Renew the certificates
      ansible.builtin.import_role:
        name: keelson.cluster.pki
        tasks_from: renew
