---
- name: Renew
  ansible.builtin.import_tasks: locked.yml
  vars:
    pki_passes: [{file: roll.yml, stage: renew}]
