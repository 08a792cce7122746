---
- name: Run the audit
  ansible.builtin.import_tasks: run.yml

- name: Show the findings
  ansible.builtin.debug:
    msg: "{{ audit_result.lines }}"
  when: audit_result.msg is undefined

- name: Stop on the findings
  ansible.builtin.fail:
    msg: "{{ audit_result.msg }}"
  when: audit_result.msg is defined
