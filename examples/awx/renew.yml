---
- name: Renew the certificates
  ansible.builtin.import_playbook: keelson.cluster.pki_renew

- name: Back up the authorities
  ansible.builtin.import_playbook: keelson.cluster.pki_backup
