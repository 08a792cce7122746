---
reconcile_is_emergency: "{{ reconcile_emergency_path is defined }}"
# By their first letters, so that a misspelt one closes the gate.
reconcile_has_audit: "{{ query('ansible.builtin.varnames', '^audit_(path|kust|helm|def[ie]n|live|pack|polic|rule)') | length > 0 }}"
reconcile_has_tunnels: "{{ tunnel_name is defined or tunnel_resources | default(false) | bool }}"
reconcile_has_proofs: "{{ adoption_contract is defined or adoption_contract_file is defined or adoption_proofs is defined }}"
reconcile_needs_identity: "{{ groups.clusters | default([]) | length > 1 or cluster_uid is defined or cluster_require_uid | default(false) | bool }}"

# Each of these asks for a step's success, and not for the lack of its failure, so that skipping it opens nothing.
reconcile_is_reached: "{{ not reconcile_needs_identity or (cluster_identity is defined and 'connection' not in reconcile_errors | default({})) }}"
reconcile_may_write: >-
  {{ reconcile_is_reached and (reconcile_is_emergency or not reconcile_has_audit
     or (audit_result.compatible is defined and 'audit' not in reconcile_errors | default({}))) }}
reconcile_writers: >-
  {{ (['secrets'] + ['tunnels'] * (reconcile_has_tunnels | int)) | difference(ansible_skip_tags)
     | select('in', ['secrets', 'tunnels'] if 'all' in ansible_run_tags else ansible_run_tags) }}
