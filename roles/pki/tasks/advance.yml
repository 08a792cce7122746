---
- name: Ask the cluster how it is, or who depends on its CA
  keelson.cluster.pki_upkeep:
    step: census
    settings: "{{ pki_host_settings }}"
    given:
      pulse: "{{ pki_pass.stage == 'trust' }}"
  when: >-
    (pki_pass.stage == 'trust' and group_names | intersect(['kube_control_plane', 'etcd']) | length > 0)
    or (pki_pass.stage in ['sign', 'drop'] and 'kube_control_plane' in group_names)
  register: pki_census

- name: Inspect and plan
  ansible.builtin.import_tasks: survey.yml
  vars:
    pki_survey: enter {{ pki_pass.stage }}
    pki_goal: "{{ pki_pass.stage }}"

- name: Stop where the plan refuses
  ansible.builtin.import_tasks: refuse.yml

- name: Move the rotation on
  when: "'pki_authority' in group_names"
  block:
    - name: Back up first
      ansible.builtin.import_tasks: save.yml
      when: inventory_hostname in pki_planned.moves

    - name: Say which stage comes
      ansible.builtin.debug:
        msg: "{{ pki_planned.moves[inventory_hostname].moves | join(', ') }}: {{ pki_pass.stage }}"
      changed_when: ansible_check_mode
      when: inventory_hostname in pki_planned.moves

    - name: Enter the stage
      keelson.cluster.pki_upkeep:
        step: advance
        settings: "{{ pki_host_settings }}"
        given: "{{ pki_planned.moves[inventory_hostname] }}"
      when: inventory_hostname in pki_planned.moves and not ansible_check_mode

    - name: Back up the new keys before any host depends on them
      ansible.builtin.import_tasks: save.yml
      when: not ansible_check_mode
