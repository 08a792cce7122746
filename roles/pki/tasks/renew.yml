---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Renew, with each cluster held for this run
  block:
    - name: Take the lock
      ansible.builtin.import_tasks: lock.yml

    - name: Renew
      ansible.builtin.import_tasks: phase.yml
      vars:
        pki_phase: {name: renew, is_thorough: false, enters_stage: false, asked_groups: []}
  always:
    - name: Release the lock
      ansible.builtin.import_tasks: unlock.yml
