---
# A phase either enters a stage of a rotation, or has batches of hosts to renew.
- name: Ask the cluster how it is, or who depends on its CA
  keelson.cluster.pki_rotation:
    settings: "{{ pki_host_settings }}"
    question: "{{ pki_phase.question }}"
  when: group_names | intersect(pki_phase.asked_groups) | length > 0
  register: pki_cluster_facts

- name: Inspect and plan
  ansible.builtin.import_tasks: plan.yml

- name: Move the rotation on
  ansible.builtin.include_tasks: enter_stage.yml
  when: pki_phase.enters_stage and 'pki_authority' in group_names

- name: Take the hosts in batches
  ansible.builtin.include_tasks: batch.yml
  loop: "{{ pki_planned.batches if inventory_hostname in pki_planned.batches | flatten else [] }}"
  loop_control:
    loop_var: pki_batch

- name: Check what the servers present
  keelson.cluster.pki_restart:
    step: check
    restart_plan: "{{ pki_planned.restart_plans[inventory_hostname] }}"
    must_run: "{{ pki_planned.health_checks[inventory_hostname].must_run }}"
  when: inventory_hostname in pki_planned.health_checks and not ansible_check_mode

- name: Work on the running cluster
  ansible.builtin.include_tasks: cluster.yml
  vars:
    pki_cluster_plan: "{{ pki_planned.cluster_plans[pki_planned.asked_by[inventory_hostname]] }}"
  when:
    - inventory_hostname in pki_planned.asked_by and not ansible_check_mode
    - pki_cluster_plan.hosts is subset(ansible_play_hosts)
