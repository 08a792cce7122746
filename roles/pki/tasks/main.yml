---
- name: Inspect and plan
  ansible.builtin.import_tasks: plan.yml
  vars:
    pki_phase: {name: bootstrap, is_thorough: false}

- name: Act on the plan
  ansible.builtin.include_tasks: issue.yml
  when: inventory_hostname in pki_planned.host_plans

- name: Link the admin kubeconfig
  ansible.builtin.include_tasks: link.yml
  when: pki_admin_link is defined and 'kube_control_plane' in group_names
