---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: clusters, fleet_role: adoption}

- name: Rehearse adoptions
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ adoption_connection | default(cluster_connection) | default({}) }}"
  tasks:
    - name: Try each sync as a dry run
      keelson.cluster.argocd_adoption_rehearsal:
        application: "{{ rehearsal_application | default(omit) }}"
        argocd_namespace: "{{ rehearsal_argocd_namespace | default(omit) }}"
        application_namespace: "{{ rehearsal_application_namespace | default(omit) }}"
        destination_namespace: "{{ rehearsal_destination_namespace | default(omit) }}"
        destination: "{{ rehearsal_destination | default(omit) }}"
        controller_workload: "{{ rehearsal_controller_workload | default(omit) }}"
        exclude: "{{ rehearsal_exclude | default(omit) }}"
        accept_unknown: "{{ rehearsal_accept_unknown | default(omit) }}"
        allow: "{{ rehearsal_allow | default(omit) }}"
        health_urls: "{{ rehearsal_health_urls | default(omit) }}"
        minimum_proving_seconds: "{{ rehearsal_minimum_proving_seconds | default(omit) }}"
        dest: "{{ rehearsal_dest | default(omit) }}"
        signing_key: "{{ adoption_signing_key | default(omit) }}"
        argocd_kubeconfig: "{{ adoption_argocd_kubeconfig | default(omit) }}"
        argocd_kubeconfig_content: "{{ adoption_argocd_kubeconfig_content | default(omit) }}"
        argocd_context: "{{ adoption_argocd_context | default(omit) }}"
        repository: "{{ adoption_repository | default(omit) }}"
        repositories: "{{ adoption_repositories | default(omit) }}"
        chdir: "{{ '.' | realpath }}"
        fail_unsafe: false
      register: rehearsal_result

    - name: Show the table
      ansible.builtin.debug:
        msg: "{{ rehearsal_result.lines }}"
      failed_when: not rehearsal_result.safe
