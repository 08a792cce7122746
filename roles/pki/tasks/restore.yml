---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Restore the authority
  keelson.cluster.pki_keys_backup:
    step: restore
    host: "{{ inventory_hostname }}"
    settings: "{{ pki_host_settings }}"
    folder: "{{ pki_backup_dir | default(none) }}"
    file: "{{ pki_backup_file | default(none) }}"
    passphrase: "{{ pki_backup_passphrase | default(lookup('ansible.builtin.env', 'KEELSON_BACKUP_PASSPHRASE')) }}"
  register: pki_restore_result
