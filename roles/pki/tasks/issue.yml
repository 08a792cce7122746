---
- name: Say what changes, and why
  ansible.builtin.debug:
    msg: "{{ pki_planned.changes[inventory_hostname] }}"
  changed_when: ansible_check_mode

- name: Carry out the authority's own share
  keelson.cluster.pki_step:
    step: all
    host_plan: "{{ pki_planned.host_plans[inventory_hostname] }}"
    restart_plan: "{{ pki_planned.restart_plans[inventory_hostname] | default(omit) }}"
    settings: "{{ pki_host_settings }}"
  when: not ansible_check_mode and 'pki_authority' in group_names
  register: pki_own_result

- name: Carry out the plan
  when: not ansible_check_mode and 'pki_authority' not in group_names
  vars:
    pki_host_plan: "{{ pki_planned.host_plans[inventory_hostname] }}"
  block:
    - name: Make keys and requests
      keelson.cluster.pki_step:
        step: request
        host_plan: "{{ pki_host_plan }}"
      register: pki_request

    - name: Sign on the authority
      keelson.cluster.pki_step:
        step: sign
        host_plan: "{{ pki_host_plan }}"
        previous: "{{ pki_request.message }}"
      delegate_to: "{{ pki_host_plan.authority.host }}"
      throttle: 8  # sshd allows 10 channels on a connection.
      register: pki_signed

    - name: Install
      keelson.cluster.pki_step:
        step: install
        host_plan: "{{ pki_host_plan }}"
        restart_plan: "{{ pki_planned.restart_plans[inventory_hostname] | default(omit) }}"
        settings: "{{ pki_host_settings }}"
        previous: "{{ pki_signed.message }}"
      register: pki_result
