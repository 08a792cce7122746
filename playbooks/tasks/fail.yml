---
- name: Fail the cluster
  ansible.builtin.fail:
    msg: "{{ reconcile_result.problems | join(newline) }}"
  vars:
    newline: "\n"
  tags: "{{ reconcile_always }}"
