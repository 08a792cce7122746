---
- name: Load the jobs into AWX
  hosts: localhost
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
    - vars/awx.yml
    - vars/awx_notification.yml
    - vars/awx_surveys.yml
  vars:
    keelson_in: "{{ keelson_organization | default('Default') }}"
    # All organizations share the names of execution environments and instance groups.
    keelson_shared_name: "{{ 'Keelson' if keelson_in == 'Default' else 'Keelson in ' ~ keelson_in }}"
  tasks:
    - name: Require the settings
      ansible.builtin.fail:
        msg: Set {{ keelson_lacking | join(', ') }}. See the manual's page on AWX.
      vars:
        keelson_lacking: >-
          {{ ['keelson_image', 'keelson_project_url', 'keelson_notification']
             | difference(query('ansible.builtin.varnames', '^keelson_')) | sort }}
      when: keelson_lacking | length > 0

    - name: Load the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        kind: cloud
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ keelson_credential_types }}"
      loop_control: {label: "{{ item.name }}"}

    # From here on, objects are named by their ids, since another organization may have the same names.
    - name: Load the execution environment
      awx.awx.execution_environment:
        name: "{{ keelson_shared_name }}"
        image: "{{ keelson_image }}"
        organization: "{{ keelson_in }}"
      register: keelson_loaded_image

    - name: Load the pod that mounts the volume
      awx.awx.instance_group:
        name: "{{ keelson_shared_name }}"
        is_container_group: true
        pod_spec_override: "{{ keelson_pod | to_nice_yaml | trim }}"  # AWX trims it.
      register: keelson_loaded_pod

    - name: Load the notification
      awx.awx.notification_template:
        name: Keelson failures
        organization: "{{ keelson_in }}"
        notification_type: "{{ keelson_notification.type }}"
        notification_configuration: >-
          {{ keelson_notification_defaults.get(keelson_notification.type, {}) | combine(keelson_notification.configuration) }}
        messages:
          started: null
          success: null
          workflow_approval: null
          error:
            message: "{{ keelson_failure_line }}"
            body: "{{ keelson_failure_bodies.get(keelson_notification.type, keelson_failure_bodies.json) }}"
      no_log: true  # A webhook's URL is a secret.
      register: keelson_loaded_notification

    - name: Load the inventories
      awx.awx.inventory:
        name: "{{ item.name }}"
        organization: "{{ keelson_in }}"
        kind: ""
      loop: "{{ keelson_inventories }}"
      loop_control: {label: "{{ item.name }}"}
      register: keelson_loaded_inventories

    - name: Load the project
      awx.awx.project:
        name: Keelson
        organization: "{{ keelson_in }}"
        scm_type: git
        scm_url: "{{ keelson_project_url }}"
        credential: "{{ keelson_project_credential | default(omit) }}"
        scm_update_on_launch: true
        scm_update_cache_timeout: 300
        notification_templates_error: ["{{ keelson_loaded_notification.id }}"]
        wait: true
      when: keelson_loaded_notification.id is defined
      register: keelson_loaded_project

    - name: Load what needs all of those
      ansible.builtin.import_tasks: tasks/awx_jobs.yml
      vars:
        # In a dry run, an object that is still to be made has no id.
        keelson_has_foundation: >-
          {{ ([keelson_loaded_image, keelson_loaded_pod, keelson_loaded_project] + keelson_loaded_inventories.results)
             | rejectattr('id', 'defined') | list | length == 0 }}
