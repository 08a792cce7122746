---
- name: Stop after a server that failed
  keelson.cluster.pki_turn:
    phase: "{{ pki_phase.name }}"
    earlier: "{{ pki_earlier_hosts | keelson.cluster.by_host(hostvars, {'finished': 'pki_finished_phase'}) }}"
  vars:
    pki_earlier_hosts: "{{ pki_planned.restart_plans[inventory_hostname].after }}"

- name: Say whose turn it is
  ansible.builtin.debug:
    msg: "{{ pki_phase.name }}: it is the turn of {{ inventory_hostname }}"
  when: inventory_hostname in pki_planned.host_plans or inventory_hostname in pki_planned.actions

- name: Change the files
  ansible.builtin.include_tasks: issue.yml
  when: inventory_hostname in pki_planned.host_plans

- name: Say what would restart
  ansible.builtin.debug:
    msg: "{{ pki_planned.actions[inventory_hostname] }}"
  changed_when: true
  when: ansible_check_mode and inventory_hostname in pki_planned.actions

- name: Run the pending actions
  keelson.cluster.pki_restart:
    step: restart
    restart_plan: "{{ pki_planned.restart_plans[inventory_hostname] }}"
    commands: "{{ pki_host_settings.actions }}"
  when: not ansible_check_mode
  register: pki_actions_result

- name: End the turn
  ansible.builtin.set_fact:
    pki_finished_phase: "{{ pki_phase.name }}"
