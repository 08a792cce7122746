---
- name: "{{ pki_round.title }}"
  keelson.cluster.pki_step:
    round: "{{ pki_round.number }}"
  throttle: 0
