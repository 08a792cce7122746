---
- name: Print the NodeID of our KMS identity
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  tasks:
    - name: Derive it
      keelson.cluster.kms_identity_info:
        mnemonic: "{{ kms_mnemonic | default(omit) }}"
        service_path: "{{ kms_service_path | default(omit) }}"
      register: kms_identity

    - name: Have this enrolled
      ansible.builtin.debug:
        msg: "{{ kms_identity.node }}"
