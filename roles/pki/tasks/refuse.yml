---
- name: Stop where the plan refuses
  ansible.builtin.fail:
    msg: "{{ pki_planned.refusals[inventory_hostname] }}"
  when: inventory_hostname in pki_planned.refusals
