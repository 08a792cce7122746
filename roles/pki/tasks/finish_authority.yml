---
- name: Finish on the authority
  keelson.cluster.pki_step:
    round: "{{ pki_round.number }}"
  throttle: 0
  register: pki_own_result
