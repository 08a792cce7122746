---
- name: Keep the failure for the summary
  ansible.builtin.set_fact:
    reconcile_errors: "{{ reconcile_errors | default([]) + [note] }}"
  vars:
    note:
      run: "{{ reconcile_start.run }}"
      step: "{{ reconcile_step }}"
      msg: "{{ ansible_failed_result.msg | default('It failed.') }}"
