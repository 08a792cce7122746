---
- name: Require what to rotate
  ansible.builtin.fail:
    msg: Name what to rotate in pki_rotate, as any of ca, etcd/ca, front-proxy-ca and sa.
  when: pki_rotate | default([]) | length == 0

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
    # A dry run cannot see past the first stage, which would change what the next one finds.
    pki_passes: "{{ (pki_drop if pki_drop_old | bool else pki_bring_in)[:2 if ansible_check_mode else none] }}"
