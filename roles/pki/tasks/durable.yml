---
- name: Refuse an authority in the job's pod
  ansible.builtin.fail:
    msg: The authority {{ inventory_hostname }} is this job's own pod, whose disk dies with it. Make it a real host.
  when: ansible_connection | default('') in ['local', 'ansible.builtin.local']

- name: Refuse a backup in the job's pod
  ansible.builtin.import_tasks: ../../../playbooks/tasks/require_durable.yml
  vars:
    durable_files: "{{ [pki_backup_dir | default(none)] }}"
