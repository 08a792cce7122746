---
# The steps, and what lets each of them run, are in plugins/module_utils/fleet.
reconcile_new_plan: >-
  {{ query('ansible.builtin.varnames', '.')
     | keelson.cluster.reconcile_plan(reconcile_switches, groups.clusters | default([]), ansible_run_tags, ansible_skip_tags) }}
reconcile_switches:
  cluster_require_uid: "{{ cluster_require_uid | default(false) | bool }}"
  tunnel_resources: "{{ tunnel_resources | default(false) | bool }}"

# The play's first task turns these into facts. They count only if that task is skipped.
reconcile_plan: "{{ reconcile_new_plan }}"
reconcile_passed: []
reconcile_errors: {}

# This is worked out anew wherever it is used, so it follows the steps that have passed.
reconcile_ready: "{{ reconcile_plan | keelson.cluster.ready_steps(reconcile_passed) }}"
