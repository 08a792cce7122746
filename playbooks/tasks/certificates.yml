---
- name: Find what expires
  keelson.cluster.pki_info:
    path: "{{ (pki_layout | default('kubeadm') | keelson.cluster.pki_paths(pki_root | default(none))).root }}"
    warn_days: "{{ pki_warn_days | default(omit) }}"
    fail_on_problems: true
  when: reconcile_emergency_path is undefined
  register: pki_info_result
  failed_when: false  # The summary fails the play.
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  tags: [certificates]
