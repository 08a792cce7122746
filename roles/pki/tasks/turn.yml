---
- name: Stop after a server that failed
  ansible.builtin.fail:
    msg: Left as it was, since {{ pki_unfinished | first }} did not finish. Mend that host, or leave it out with --limit.
  vars:
    pki_unfinished: >-
      {{ pki_duty.after | zip(pki_duty.after | map('extract', hostvars) | map(attribute='pki_turn_taken', default=''))
         | rejectattr(1, 'eq', pki_survey) | map('first') }}
  when: pki_unfinished | length > 0

- name: Change the files
  ansible.builtin.include_tasks: act.yml
  when: inventory_hostname in pki_planned.orders

- name: Say what would restart
  ansible.builtin.debug:
    msg: "{{ pki_planned.actions[inventory_hostname] }}"
  changed_when: true
  when: ansible_check_mode and inventory_hostname in pki_planned.actions

- name: Run the pending actions
  keelson.cluster.pki_upkeep:
    step: act
    settings: "{{ pki_host_settings }}"
    given:
      duty: "{{ pki_duty }}"
  when: not ansible_check_mode
  register: pki_actions_result

- name: End the turn
  ansible.builtin.set_fact:
    pki_turn_taken: "{{ pki_survey }}"
