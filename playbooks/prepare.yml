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
  module_defaults:
    group/keelson.cluster.kubernetes:
      kubeconfig: "{{ (pki_layout | default('kubeadm') | keelson.cluster.pki_paths(pki_root | default(none))).super_admin }}"
  roles:
    - role: keelson.cluster.prepare
      prepare_bind_admins: "{{ pki_layout | default('kubeadm') == 'kubeadm' }}"
      when: inventory_hostname in fleet_targets.hosts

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
