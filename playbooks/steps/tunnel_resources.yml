---
- name: Tunnels of resources
  tags: [tunnels]
  when: "'tunnels' in reconcile_ready"
  block:
    - name: Call the role
      ansible.builtin.import_role:
        name: keelson.cluster.tunnel
        tasks_from: resources
        rolespec_validate: false  # The module checks its options itself.
      vars:
        keelson_reports_failure: true
  rescue:
    - name: Go on to the next step
      ansible.builtin.import_tasks: ../tasks/note_error.yml
      vars: {reconcile_step: tunnels}
