---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require a control-plane host
      ansible.builtin.import_tasks: tasks/require_hosts.yml
      vars:
        wanted_hosts: "{{ groups.kube_control_plane }}"
        wanted_description: in the group kube_control_plane
      when: "'kube_control_plane' in groups"

    - name: Require clusters
      ansible.builtin.import_tasks: tasks/require_clusters.yml
      when: "'kube_control_plane' not in groups"

# super-admin.conf is beyond RBAC, so it is used where it lies and never fetched.
- name: Prepare each cluster from its first control-plane host
  hosts: "{{ 'kube_control_plane' if 'kube_control_plane' in groups else '!all' }}"
  gather_facts: false
  module_defaults:
    group/keelson.cluster.kubernetes:
      kubeconfig: "{{ (pki_layout | default('kubeadm') | keelson.cluster.pki_paths(pki_root | default(none))).super_admin }}"
  vars:
    prepare_clusters: "{{ ansible_play_hosts_all | map('extract', hostvars) | map(attribute='pki_cluster', default='') }}"
  roles:
    - role: keelson.cluster.prepare
      prepare_bind_admins: "{{ pki_layout | default('kubeadm') == 'kubeadm' }}"
      when: inventory_hostname == ansible_play_hosts_all[prepare_clusters.index(hostvars[inventory_hostname].pki_cluster | default(''))]

- name: Prepare each cluster from the controller
  hosts: "{{ '!all' if 'kube_control_plane' in groups else 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  roles:
    - keelson.cluster.prepare
