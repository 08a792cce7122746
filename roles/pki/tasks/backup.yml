---
- name: Back up the authority
  ansible.builtin.import_tasks: plan.yml
  vars: {pki_job: backup}
