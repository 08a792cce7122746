---
- name: Bootstrap
  ansible.builtin.import_tasks: plan.yml
  vars: {pki_job: bootstrap}

- name: Link the admin kubeconfig
  ansible.builtin.include_tasks: link.yml
  when: pki_admin_link is defined and 'kube_control_plane' in group_names
