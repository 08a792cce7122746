---
# A play that matches no host succeeds, so this one, which matches any, has to notice.
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  tasks:
    - name: Require a PKI host  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          No host of this run is in the groups pki_authority, kube_control_plane, etcd or kube_node.
          Check the inventory (-i) and any --limit.
      vars:
        pki_hosts: "{{ ['pki_authority', 'kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | map('extract', groups) }}"
      when: pki_hosts | flatten | intersect(ansible_play_hosts_all) | length == 0
      run_once: true

- name: Bootstrap the PKI
  hosts: "{{ ['pki_authority', 'kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | default('!all', true) }}"
  gather_facts: false
  roles:
    - keelson.cluster.pki
