---
# Python decides the order: see plugins/module_utils/pki/run. This file includes itself again until the job is done.
- name: Plan  # noqa: run-once[task]
  keelson.cluster.pki_plan:
    job: "{{ pki_job }}"
  run_once: true
  register: pki_planned

- name: Follow the plan
  throttle: 1  # The first host's list, which has every round, must reach Ansible before any other.
  block:
    - name: Include each host's rounds
      ansible.builtin.include_tasks: "{{ pki_round.file }}.yml"
      loop: "{{ pki_planned.itineraries[inventory_hostname] }}"
      loop_control:
        loop_var: "{{ pki_planned.loop_variable }}"  # noqa: loop-var-prefix[wrong]
        label: "{{ pki_round.title }}"
