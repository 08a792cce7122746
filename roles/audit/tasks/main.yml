---
- name: Run the audit
  ansible.builtin.import_tasks: run.yml

- name: Show the findings
  ansible.builtin.debug:
    msg: "{{ audit_result.lines }}"

- name: Stop on the findings
  ansible.builtin.fail:
    msg: "{{ audit_result.lines | first }}"  # Ansible prints a failure twice, so the findings stay above.
  when: audit_result.msg is defined
