---
- name: Take the lock
  keelson.cluster.pki_lock:
    state: held
    settings: "{{ pki_host_settings }}"
    break_lock: "{{ pki_break_lock | bool }}"
  when: "'pki_authority' in group_names and not ansible_check_mode"
  register: pki_lock_result
