---
- name: Keep the failure for the report
  ansible.builtin.set_fact:
    reconcile_errors: "{{ reconcile_errors | combine({reconcile_step: ansible_failed_result.msg | default('It failed.')}) }}"
