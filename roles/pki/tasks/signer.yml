---
- name: Install cfssl
  ansible.builtin.package:
    name: "{{ pki_signer_package }}"
  when: pki_signer_package | length > 0

- name: Find the CA, and keep the token
  ansible.builtin.import_tasks: plan.yml
  vars: {pki_job: signer}

- name: Write its configuration and its unit
  ansible.builtin.template:
    src: "{{ item | basename }}.j2"
    dest: "{{ item }}"
    mode: "0644"
  loop:
    - "{{ pki_signer_dir }}/signing.json"
    - "{{ pki_signer_dir }}/roots.ini"
    - "{{ pki_unit_dir }}/cfssl.service"

# What it last started with is kept apart, so that a run which died before the restart does not leave an old token valid.
- name: Start the signer
  when: pki_start_units | bool and not ansible_check_mode
  vars:
    pki_signer_state: "{{ pki_signer_files.results | map(attribute='stat.mtime') | join(' ') }}"
  block:
    - name: See when its files last changed
      ansible.builtin.stat:
        path: "{{ item }}"
        get_checksum: false
      loop: "{{ [pki_result.files.token, pki_signer_dir ~ '/signing.json', pki_unit_dir ~ '/cfssl.service'] }}"
      register: pki_signer_files

    - name: See what it started with
      ansible.builtin.copy: &started
        content: "{{ pki_signer_state }}"
        dest: "{{ pki_signer_dir }}/started-with"
        mode: "0644"
      check_mode: true
      register: pki_signer_started

    - name: Start or restart it
      ansible.builtin.systemd_service:
        name: cfssl.service
        enabled: true
        state: "{{ 'restarted' if pki_signer_started is changed else 'started' }}"
        daemon_reload: true

    - name: Note what it started with
      ansible.builtin.copy: *started

- name: Say what a joining host needs
  ansible.builtin.debug:
    msg:
      pki_ca_pin: "{{ pki_result.ca_pin }}"
      pki_join_token: the content of {{ pki_result.files.token }}
