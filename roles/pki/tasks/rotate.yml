---
# The phases, and how a rotation resumes after a kill, are in plugins/module_utils/pki/planning/phases.py.
- name: Require what to rotate
  ansible.builtin.fail:
    msg: Name what to rotate in pki_rotate, as any of ca, etcd/ca, front-proxy-ca and sa.
  when: pki_rotate | default([]) | length == 0

- name: Read the rotation's options
  ansible.builtin.set_fact:
    pki_rotation_options:
      trust_roots: "{{ pki_rotate }}"
      drop_old: "{{ pki_drop_old | bool }}"
      ignore_nodes: "{{ pki_ignore_nodes }}"
      ignore_pods: "{{ pki_ignore_pods }}"
      ignore_tokens: "{{ pki_ignore_tokens }}"
      restart_pods: "{{ pki_restart_pods }}"
      restart_batch: "{{ pki_restart_batch }}"

- name: List the phases  # noqa: run-once[task]
  keelson.cluster.pki_phases:
    drop_old: "{{ ansible_play_hosts | map('extract', hostvars, ['pki_rotation_options', 'drop_old']) }}"
  run_once: true
  register: pki_rotation

- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Rotate, with each cluster held for this run
  block:
    - name: Take the lock
      ansible.builtin.import_tasks: lock.yml

    - name: Run each phase
      ansible.builtin.include_tasks: phase.yml
      loop: "{{ pki_rotation.phases }}"
      loop_control:
        loop_var: pki_phase
        label: "{{ pki_phase.name }}"
  always:
    - name: Release the lock
      ansible.builtin.import_tasks: unlock.yml
