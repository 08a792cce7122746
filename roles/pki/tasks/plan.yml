---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Inspect each host
  keelson.cluster.pki_step:
    step: inspect
    settings: "{{ pki_host_settings }}"
    thorough: "{{ pki_phase.is_thorough }}"
  register: pki_inspection

- name: Plan  # noqa: run-once[task]
  keelson.cluster.pki_plan:
    phase: "{{ pki_phase.name }}"
    groups: "{{ groups }}"
    play_hosts: "{{ ansible_play_batch }}"
    hosts: "{{ groups | keelson.cluster.hosts_for('pki') | keelson.cluster.by_host(hostvars, pki_planner_inputs) }}"
  vars:
    pki_planner_inputs:
      cluster: pki_cluster
      address: pki_address
      settings: pki_host_settings
      fact_names: pki_fact_names
      phase: pki_inspected_phase
      asked_at: pki_asked_at
      inspection: pki_inspection
      lock: pki_lock_result
      rotation_options: pki_rotation_options
      cluster_facts: pki_cluster_facts
  run_once: true
  changed_when: false  # A change would count against whichever host is first.
  register: pki_planned

- name: Stop where the plan refuses
  ansible.builtin.fail:
    msg: "{{ pki_planned.refusals[inventory_hostname] }}"
  when: inventory_hostname in pki_planned.refusals
