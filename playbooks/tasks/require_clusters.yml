---
- name: Require a cluster to act on
  ansible.builtin.import_tasks: require_hosts.yml
  vars:
    wanted_hosts: "{{ groups.clusters | default(['localhost']) }}"
    wanted_description: "{{ 'in the group clusters' if 'clusters' in groups else 'localhost' }}"

# Either slip would send one cluster's secrets to whichever cluster the environment names.
- name: Require each cluster's own connection  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      {{ ('Set cluster_connection for %s.' % (unconnected | join(', '))) if 'clusters' in groups
         else 'Put %s in the group clusters, or its cluster_connection is not used.' % (connected | join(', ')) }}
  vars:
    connected: "{{ groups.all | map('extract', hostvars) | selectattr('cluster_connection', 'defined') | map(attribute='inventory_hostname') }}"
    unconnected: "{{ groups.clusters | default([]) | reject('in', connected) }}"
  when: >-
    (groups.clusters | length > 1 and unconnected | length > 0) if 'clusters' in groups
    else (hostvars.localhost.cluster_connection is undefined and connected | length > 0)
  run_once: true
