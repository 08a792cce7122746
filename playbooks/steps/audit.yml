---
- name: Audit
  tags: "{{ reconcile_always }}"  # So --tags secrets does not slip past the audit.
  when: "'audit' in reconcile_ready"
  block:
    - name: Call the role
      ansible.builtin.import_role:
        name: keelson.cluster.audit
        tasks_from: run
        rolespec_validate: false  # The module checks its options itself.
      vars:
        keelson_reports_failure: true
        audit_base: "{{ '.' | realpath }}"  # Otherwise files would be sought inside the collection.
  rescue:
    - name: Go on to the next step
      ansible.builtin.import_tasks: ../tasks/note_error.yml
      vars: {reconcile_step: audit}
