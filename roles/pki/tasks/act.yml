---
- name: Stop where the plan refuses
  ansible.builtin.import_tasks: refuse.yml

- name: Say what changes, and why
  ansible.builtin.debug:
    msg: >-
      {{ pki_changes | map(attribute='file') | zip(pki_changes | map(attribute='reasons') | map('join', '; '))
         | map('join', ': ') }}
  vars:
    pki_changes: "{{ pki_planned.orders[inventory_hostname].changes | rejectattr('action', 'eq', 'unchanged') }}"
  changed_when: ansible_check_mode

- name: Carry out the authority's own share
  keelson.cluster.pki_step:
    step: all
    order: "{{ pki_planned.orders[inventory_hostname] }}"
  when: not ansible_check_mode and 'pki_authority' in group_names
  register: pki_own_result

- name: Carry out the plan
  when: not ansible_check_mode and 'pki_authority' not in group_names
  vars:
    pki_order: "{{ pki_planned.orders[inventory_hostname] }}"
  block:
    - name: Make keys and requests
      keelson.cluster.pki_step:
        step: request
        order: "{{ pki_order }}"
      register: pki_request

    - name: Sign on the authority
      keelson.cluster.pki_step:
        step: sign
        order: "{{ pki_order }}"
        previous: "{{ pki_request.message }}"
      delegate_to: "{{ pki_order.authority.host }}"
      throttle: 8  # sshd allows 10 channels on a connection
      register: pki_grant

    - name: Install
      keelson.cluster.pki_step:
        step: install
        order: "{{ pki_order }}"
        previous: "{{ pki_grant.message }}"
      register: pki_result
