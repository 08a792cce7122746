---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Hold each cluster for this run
  vars:
    pki_holds_lock: "{{ 'pki_authority' in group_names and not ansible_check_mode }}"
  block:
    - name: Take the lock
      keelson.cluster.pki_vault:
        step: lock
        settings: "{{ pki_host_settings }}"
        break_lock: "{{ pki_break_lock | bool }}"
      when: pki_holds_lock
      register: pki_lock

    - name: Do the work
      ansible.builtin.include_tasks: "{{ pki_pass.file }}"
      loop: "{{ pki_passes }}"
      loop_control:
        loop_var: pki_pass
  always:
    - name: Release the lock
      keelson.cluster.pki_vault:
        step: unlock
        settings: "{{ pki_host_settings }}"
      when: pki_holds_lock
