---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: prepare}

# super-admin.conf is beyond RBAC, so it is used where it lies and never fetched.
- name: Prepare each cluster from its first control-plane host
  hosts: "{{ groups | keelson.cluster.hosts_for('control_planes') or '!all' }}"
  gather_facts: false
  vars:
    keelson_host_files: "{{ pki_layout | default('kubeadm') | keelson.cluster.pki_paths(pki_root | default(none)) }}"
  tasks:
    - name: Look for super-admin.conf, which kubeadm has made since 1.29
      ansible.builtin.stat:
        path: "{{ keelson_host_files.super_admin }}"
        get_checksum: false
      register: keelson_super_admin
      when: inventory_hostname in fleet_targets.hosts

    - name: Prepare the cluster
      when: inventory_hostname in fleet_targets.hosts
      module_defaults:
        group/keelson.cluster.kubernetes:
          kubeconfig: "{{ keelson_host_files.super_admin if keelson_super_admin.stat.exists else keelson_host_files.admin }}"
      block:
        - name: Prepare the cluster
          ansible.builtin.include_role:
            name: keelson.cluster.prepare
          vars:
            prepare_bind_admins: "{{ pki_layout | default('kubeadm') == 'kubeadm' }}"

- name: Prepare each other cluster from the controller
  hosts: "{{ groups | keelson.cluster.hosts_for('clusters') or '!all' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  tasks:
    - name: Prepare the cluster
      ansible.builtin.include_role:
        name: keelson.cluster.prepare
      when: inventory_hostname in fleet_targets.clusters
