---
- name: Evidence
  tags: [adoption]
  block:
    - name: Check where the evidence goes
      ansible.builtin.import_tasks: ../tasks/require_durable_evidence.yml
  rescue:
    - name: Go on without the proofs
      ansible.builtin.import_tasks: ../tasks/note_error.yml
      vars: {reconcile_step: adoption}
