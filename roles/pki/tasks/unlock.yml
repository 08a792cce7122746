---
- name: Release the lock
  keelson.cluster.pki_lock:
    state: released
    settings: "{{ pki_host_settings }}"
  when: "'pki_authority' in group_names and not ansible_check_mode"
