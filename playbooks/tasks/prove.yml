---
- name: Check where the evidence goes
  ansible.builtin.import_tasks: require_durable_evidence.yml

- name: Prove
  ansible.builtin.import_role:
    name: keelson.cluster.adoption
  vars:
    adoption_base: "{{ '.' | realpath }}"  # Otherwise files would be sought inside the collection.
