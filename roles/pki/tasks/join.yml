---
- name: Get the certificates from the signer
  ansible.builtin.import_tasks: plan.yml
  vars: {pki_job: join}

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
