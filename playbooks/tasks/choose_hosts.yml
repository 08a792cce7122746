---
- name: Choose the hosts to act on  # noqa: run-once[task]
  keelson.cluster.fleet_targets:
    kind: "{{ fleet_kind }}"
    groups: "{{ groups }}"
    play_hosts: "{{ ansible_play_hosts_all }}"
    hosts: "{{ fleet_hosts | keelson.cluster.by_host(hostvars, {'connection': 'cluster_connection', 'cluster': 'pki_cluster'}) }}"
    emergency: "{{ fleet_emergency | default({}) }}"
  vars:
    fleet_hosts: "{{ groups.all + ['localhost'] }}"
  run_once: true
  register: fleet_targets
