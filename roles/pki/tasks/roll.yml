---
- name: Bring every host to what its authority says
  vars:
    pki_survey: roll {{ pki_pass.stage }}
    pki_duty: "{{ pki_planned.duties[inventory_hostname] }}"
    pki_has_work: "{{ inventory_hostname in pki_planned.orders or inventory_hostname in pki_planned.actions }}"
  block:
    - name: Inspect and plan
      ansible.builtin.import_tasks: survey.yml

    - name: Stop where the plan refuses
      ansible.builtin.import_tasks: refuse.yml

    # Every server runs through every number, which keeps the includes in order and lets clusters roll side by side.
    - name: Take the servers one at a time
      ansible.builtin.include_tasks: turns.yml
      loop: "{{ range(pki_planned.turns.values() | max + 1) | list if inventory_hostname in pki_planned.turns else [] }}"
      loop_control:
        loop_var: pki_turn

    - name: Take the other hosts together
      ansible.builtin.include_tasks: turn.yml
      when: inventory_hostname not in pki_planned.turns and (pki_has_work or pki_inspection.message.pending | length > 0)

    - name: Check what the servers present
      keelson.cluster.pki_upkeep:
        step: verify
        settings: "{{ pki_host_settings }}"
        given:
          duty: "{{ pki_duty }}"
          strict: "{{ pki_pass.stage != 'renew' and inventory_hostname in pki_planned.turns }}"
      when: not ansible_check_mode and pki_duty.probes | length > 0 and (pki_has_work or inventory_hostname in pki_planned.turns)
