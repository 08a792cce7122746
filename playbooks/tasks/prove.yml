---
- name: Require durable evidence
  ansible.builtin.import_tasks: require_durable.yml
  vars:
    durable_proofs: "{{ adoption_proofs | default([]) }}"
    # A baseline that is only read may come from the project.
    durable_baselines: "{{ [adoption_baseline_file | default(none)] + durable_proofs | map(attribute='baseline_file', default='') }}"
    durable_files: >-
      {{ [adoption_save_receipt | default(none), adoption_save_observation | default(none)]
         + durable_proofs | map(attribute='save_receipt', default='') + durable_proofs | map(attribute='save_observation', default='')
         + (durable_baselines if adoption_take_baseline | default(false) | bool else []) }}

- name: Prove
  ansible.builtin.import_role:
    name: keelson.cluster.adoption
  vars:
    adoption_base: "{{ '.' | realpath }}"  # or files would be sought inside the collection
