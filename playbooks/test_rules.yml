---
- name: Test audit rules
  hosts: localhost
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  tasks:
    - name: Run the rule tests
      keelson.cluster.audit_rule_tests:
        paths: "{{ rule_tests | default('.') }}"
        chdir: "{{ '.' | realpath }}"
      register: rule_tests_result
      failed_when: rule_tests_result.lines is undefined

    - name: Show the result
      ansible.builtin.debug:
        msg: "{{ rule_tests_result.lines }}"
      failed_when: rule_tests_result.failures | length > 0
