---
- name: Read the inventory
  ansible.builtin.import_tasks: read.yml

- name: Get the certificates from the signer
  keelson.cluster.pki_join:
    name: "{{ inventory_hostname }}"
    settings: "{{ pki_host_settings }}"
    url: "{{ pki_signer_url }}"
    token: "{{ pki_join_token }}"
    label: "{{ pki_signer_label | default(omit) }}"
    profile: "{{ pki_signer_profile | default(omit) }}"
    pins: "{{ pki_ca_pin | default(omit) }}"
    trust_on_first_use: "{{ pki_trust_on_first_use }}"
    renewer: "{{ pki_renewer }}"
  register: pki_join_result

- name: Write the renewal's units
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: "{{ pki_unit_dir }}/{{ item }}"
    mode: "0644"
  loop: [keelson-renew.service, keelson-renew.timer]

- name: Start the timer
  ansible.builtin.systemd_service:
    name: keelson-renew.timer
    enabled: true
    state: started
    daemon_reload: true
  when: pki_start_units | bool and not ansible_check_mode

- name: Link the admin kubeconfig
  ansible.builtin.include_tasks: link.yml
  when: pki_admin_link is defined and 'kube_control_plane' in group_names
