---
- name: Fail where a step did
  ansible.builtin.fail:
    msg: "{{ reconcile_result.problems | join(newline) }}"
  vars:
    newline: "\n"
  tags: "{{ reconcile_always }}"
