---
- name: Finish
  keelson.cluster.pki_step:
    round: "{{ pki_round.number }}"
  throttle: 0
  register: pki_result
