---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: resources, fleet_role: kms}

- name: Run the sync in each cluster
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  tasks:
    - name: Choose the settings
      keelson.cluster.fleet: {do: settings}
      register: chosen_for_the_pod

    - name: Install the sync
      keelson.cluster.cluster_install:
        state: "{{ install_state | default(omit) }}"
        image: "{{ install_image | default(omit) }}"
        interval: "{{ install_interval | default(omit) }}"
        environment_secret: "{{ install_environment_secret | default(omit) }}"
        pull_secret: "{{ install_pull_secret | default(omit) }}"
        wait_timeout: "{{ install_wait_timeout | default(omit) }}"
        cluster: "{{ inventory_hostname }}"
        variables: "{{ chosen_for_the_pod.variables | combine(install_variables | default({})) }}"
      register: install_result
