---
# The loops of tasks/plan.yml are nested, so each has a variable of another name.
pki_round: "{{ lookup('ansible.builtin.vars', pki_planned.loop_variable) }}"
