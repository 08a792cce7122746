---
- name: Enter the next stage
  when: inventory_hostname in pki_planned.next_stages
  block:
    - name: Back up first
      ansible.builtin.import_tasks: save_backup.yml

    - name: Say which stage comes
      ansible.builtin.debug:
        msg: "{{ pki_planned.next_stages[inventory_hostname].lines }}"
      changed_when: ansible_check_mode

    - name: Enter the stage
      keelson.cluster.pki_rotation:
        enter: "{{ pki_planned.next_stages[inventory_hostname] }}"
      when: not ansible_check_mode

# This also runs where the stage was entered before, since that run may have been killed just here.
- name: Back up the new keys before any host depends on them
  ansible.builtin.import_tasks: save_backup.yml
  when: not ansible_check_mode
