---
- name: Choose the hosts to act on  # noqa: run-once[task]
  keelson.cluster.fleet_targets:
    kind: "{{ fleet_kind }}"
    groups: "{{ groups }}"
    play_hosts: "{{ ansible_play_hosts_all }}"
    hosts: "{{ fleet_hosts | keelson.cluster.by_host(hostvars, fleet_variables) }}"
    # A connection is not evaluated here, since that of a host outside --limit may lack its credentials.
    connected: "{{ fleet_hosts | map('extract', hostvars) | selectattr('cluster_connection', 'defined') | map(attribute='inventory_hostname') }}"
    emergency: "{{ fleet_emergency | default({}) }}"
  vars:
    fleet_hosts: "{{ groups.all + ['localhost'] }}"
    fleet_variables: {cluster: pki_cluster, path: reconcile_emergency_path, reason: reconcile_emergency_reason}
  run_once: true
  tags: [always]
  register: fleet_targets
