---
- name: Reconcile
  ansible.builtin.import_playbook: keelson.cluster.reconcile
