---
# The steps, and what lets each of them run, are in plugins/module_utils/fleet.
reconcile_plan: >-
  {{ query('ansible.builtin.varnames', '.')
     | keelson.cluster.reconcile_plan(reconcile_switches, groups.clusters | default([]), ansible_run_tags, ansible_skip_tags) }}
reconcile_switches:
  cluster_require_uid: "{{ cluster_require_uid | default(false) | bool }}"
  tunnel_resources: "{{ tunnel_resources | default(false) | bool }}"

# The guards and the summary run whatever the tags are, even with --skip-tags always.
reconcile_always: "{{ ansible_run_tags | list if 'always' in ansible_skip_tags else ['always'] }}"

# These are worked out anew wherever they are used, so they follow the steps that have run.
reconcile_own:
  reconcile_start: "{{ reconcile_start }}"
  reconcile_errors: "{{ reconcile_errors | default([]) }}"
  audit_result: "{{ audit_result | default({}) }}"
reconcile_ready: "{{ reconcile_own | keelson.cluster.ready_steps }}"
reconcile_identities: "{{ groups.clusters | default([]) | keelson.cluster.by_host(hostvars, {'pin': 'cluster_uid', 'start': 'reconcile_start'}) }}"
