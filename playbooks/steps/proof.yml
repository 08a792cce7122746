---
- name: Adoption
  tags: [adoption]
  when: "'adoption' in reconcile_ready"
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ adoption_connection | default(cluster_connection) | default({}) }}"
  block:
    - name: Call the role
      ansible.builtin.import_role:
        name: keelson.cluster.adoption
        tasks_from: one
        rolespec_validate: false  # The module checks its options itself.
      vars:
        keelson_reports_failure: true
        adoption_base: "{{ '.' | realpath }}"  # Otherwise files would be sought inside the collection.
  rescue:
    - name: Go on to the next step
      ansible.builtin.import_tasks: ../tasks/note_error.yml
      vars: {reconcile_step: adoption}
