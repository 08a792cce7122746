---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Inspect each host
  keelson.cluster.pki_step:
    step: inspect
    settings: "{{ pki_host_settings }}"
    thorough: "{{ pki_goal is defined }}"
  register: pki_inspection

- name: Plan  # noqa: run-once[task]
  keelson.cluster.pki_plan:
    survey: "{{ pki_survey | default('') }}"
    restarts: "{{ pki_survey is defined }}"
    stage: "{{ pki_goal | default(none) }}"
  run_once: true
  changed_when: false  # it would count against whichever host is first
  register: pki_planned
