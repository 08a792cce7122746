---
- name: Refuse a misspelt variable of the audit
  ansible.builtin.fail:
    msg: "{{ reconcile_plan.audit_refusal }}"
  when: reconcile_plan.audit_refusal | length > 0

- name: Audit the manifests
  ansible.builtin.import_role:
    name: keelson.cluster.audit
  vars:
    audit_base: "{{ '.' | realpath }}"  # Otherwise files would be sought inside the collection.

- name: Open the gate
  ansible.builtin.set_fact:
    reconcile_passed: "{{ reconcile_passed + ['audit'] }}"
