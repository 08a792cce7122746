---
# This is worked out anew wherever it is used, so it follows the steps that have passed.
reconcile_ready: "{{ reconcile_plan | keelson.cluster.ready_steps(reconcile_passed) }}"
