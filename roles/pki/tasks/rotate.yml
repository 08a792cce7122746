---
- name: Rotate
  ansible.builtin.import_tasks: plan.yml
  vars: {pki_job: rotate}
