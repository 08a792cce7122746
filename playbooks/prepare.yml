---
# super-admin.conf is beyond RBAC, so it is used where it lies and never fetched.
- name: Prepare each cluster from its first control-plane host
  hosts: "{{ 'kube_control_plane' if groups.kube_control_plane | default([]) else '!all' }}"
  gather_facts: false
  module_defaults:
    group/keelson.cluster.kubernetes:
      kubeconfig: "{{ pki_root | default('/etc/kubernetes') }}/super-admin.conf"
  vars:
    prepare_clusters: "{{ ansible_play_hosts_all | map('extract', hostvars) | map(attribute='pki_cluster', default='') }}"
  roles:
    - role: keelson.cluster.prepare
      prepare_bind_admins: true
      when: inventory_hostname == ansible_play_hosts_all[prepare_clusters.index(hostvars[inventory_hostname].pki_cluster | default(''))]

- name: Prepare the cluster from the controller
  hosts: "{{ '!all' if groups.kube_control_plane | default([]) else 'localhost' }}"
  connection: local
  gather_facts: false
  become: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  roles:
    - keelson.cluster.prepare
