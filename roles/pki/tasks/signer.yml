---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Install cfssl
  ansible.builtin.package:
    name: "{{ pki_signer_package }}"
  when: pki_signer_package | length > 0

- name: Find the CA, and keep the token
  keelson.cluster.pki_upkeep:
    step: signer
    settings: "{{ pki_host_settings }}"
    token: "{{ pki_join_token | default(omit) }}"
    given:
      token_file: "{{ pki_signer_dir }}/apitoken.secret"
      generate: "{{ pki_signer_generate_token | bool }}"
  register: pki_signer_result

- name: Write its configuration and its unit
  ansible.builtin.template:
    src: "{{ item | basename }}.j2"
    dest: "{{ item }}"
    mode: "0644"
  loop:
    - "{{ pki_signer_dir }}/signing.json"
    - "{{ pki_signer_dir }}/roots.ini"
    - "{{ pki_unit_dir }}/cfssl.service"
  register: pki_signer_files

- name: Start the signer
  ansible.builtin.systemd_service:
    name: cfssl.service
    enabled: true
    state: "{{ 'restarted' if pki_signer_files is changed or pki_signer_result is changed else 'started' }}"
    daemon_reload: true
  when: pki_start_units | bool and not ansible_check_mode

- name: Say what a joining host needs
  ansible.builtin.debug:
    msg:
      pki_ca_pin: "{{ pki_signer_result.ca_pin }}"
      pki_join_token: the content of {{ pki_signer_result.files.token }}
