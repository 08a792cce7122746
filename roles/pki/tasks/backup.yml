---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Back up the authority
  ansible.builtin.import_tasks: save_backup.yml
