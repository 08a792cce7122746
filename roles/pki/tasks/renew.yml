---
- name: Renew
  ansible.builtin.import_tasks: plan.yml
  vars: {pki_job: renew}
