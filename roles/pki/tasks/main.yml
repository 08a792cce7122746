---
- name: Inspect and plan
  ansible.builtin.import_tasks: survey.yml

- name: Act on the plan
  ansible.builtin.include_tasks: act.yml
  when: inventory_hostname in pki_planned.orders or inventory_hostname in pki_planned.refusals

- name: Link the admin kubeconfig
  ansible.builtin.include_tasks: link.yml
  when: pki_admin_link is defined and 'kube_control_plane' in group_names
