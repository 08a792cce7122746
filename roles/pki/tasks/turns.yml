---
- name: Take the turn
  ansible.builtin.include_tasks: turn.yml
  when: pki_planned.turns[inventory_hostname] == pki_turn
