---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: resources, fleet_role: kms}

- name: Import the ExternalSecrets
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  tasks:
    - name: Write the files and compare
      keelson.cluster.external_secrets_import:
        # A local module starts in its playbook's folder, which here is inside the collection.
        dest: "{{ import_dest | default('secrets/' ~ inventory_hostname if 'clusters' in groups else 'secrets') | expanduser | realpath }}"
        namespace: "{{ import_namespace | default(omit) }}"
        exclude: "{{ import_exclude | default(omit) }}"
        overwrite: "{{ import_overwrite | default(omit) }}"
        vault_addr: "{{ kms_vault_addr | default(omit) }}"
        vault_ca_cert: "{{ kms_vault_ca_cert | default(omit) }}"
        vault_namespace: "{{ kms_vault_namespace | default(omit) }}"
        vault_token: "{{ kms_vault_token | default(omit) }}"
        vault_role_id: "{{ kms_vault_role_id | default(omit) }}"
        vault_secret_id: "{{ kms_vault_secret_id | default(omit) }}"
        vault_role: "{{ kms_vault_role | default(omit) }}"
        vault_jwt: "{{ kms_vault_jwt | default(omit) }}"
        vault_auth_method: "{{ kms_vault_auth_method | default(omit) }}"
        vault_auth_mount: "{{ kms_vault_auth_mount | default(omit) }}"
        vault_client_cert: "{{ kms_vault_client_cert | default(omit) }}"
        vault_client_key: "{{ kms_vault_client_key | default(omit) }}"
        vault_tls_server_name: "{{ kms_vault_tls_server_name | default(omit) }}"
        kms_timeout: "{{ kms_timeout | default(omit) }}"
      register: import_result
      failed_when: import_result.lines is undefined  # A failure here would bury the table under its own JSON.

    - name: Show the table
      ansible.builtin.debug:
        msg: "{{ import_result.lines + ([import_result.msg] if import_result.msg is defined else []) }}"
      failed_when: import_result.msg is defined
