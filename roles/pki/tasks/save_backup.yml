---
- name: Back up the authority
  keelson.cluster.pki_keys_backup:
    step: save
    settings: "{{ pki_host_settings }}"
    folder: "{{ pki_backup_dir | default(none) }}"
    passphrase: "{{ pki_backup_passphrase | default(lookup('ansible.builtin.env', 'KEELSON_BACKUP_PASSPHRASE')) }}"
  register: pki_backup_result
