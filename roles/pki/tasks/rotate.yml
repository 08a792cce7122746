---
- name: Require what to rotate
  ansible.builtin.fail:
    msg: Name what to rotate in pki_rotate, as any of ca, etcd/ca, front-proxy-ca and sa.
  when: pki_rotate | default([]) | length == 0

- name: Read what this host wants
  ansible.builtin.set_fact:
    pki_wish:
      anchors: "{{ pki_rotate }}"
      drop_old: "{{ pki_drop_old | bool }}"
      ignore_nodes: "{{ pki_ignore_nodes }}"
      ignore_pods: "{{ pki_ignore_pods }}"

- name: Require one kind of run  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: Some hosts set pki_drop_old and some do not. Give it with -e, and choose the clusters with --limit.
  when: ansible_play_hosts | map('extract', hostvars, ['pki_wish', 'drop_old']) | unique | length > 1
  run_once: true

- name: Rotate
  ansible.builtin.import_tasks: locked.yml
  vars:
    pki_bring_in:
      - {file: advance.yml, stage: trust}
      - {file: roll.yml, stage: trust}
      - {file: advance.yml, stage: trusted}
      - {file: advance.yml, stage: sign}
      - {file: roll.yml, stage: sign}
    pki_drop:
      - {file: advance.yml, stage: drop}
      - {file: roll.yml, stage: drop}
      - {file: advance.yml, stage: done}
    pki_passes: "{{ pki_drop if pki_drop_old | bool else pki_bring_in }}"
