---
- name: Require durable evidence
  keelson.cluster.require_durable:
    files: []
    proofs: "{{ [prove_alone] + adoption_proofs | default([]) }}"
    take_baseline: "{{ adoption_take_baseline | default(false) | bool }}"
    volume: "{{ keelson_volume | default(none) }}"
  vars:
    prove_alone:
      baseline_file: "{{ adoption_baseline_file | default(none) }}"
      save_receipt: "{{ adoption_save_receipt | default(none) }}"
      save_observation: "{{ adoption_save_observation | default(none) }}"
  when: awx_job_id is defined
