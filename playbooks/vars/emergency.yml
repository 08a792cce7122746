---
fleet_emergency:
  path: "{{ reconcile_emergency_path | default(omit) }}"
  reason: "{{ reconcile_emergency_reason | default(omit) }}"
