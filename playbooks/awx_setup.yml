---
- name: Load the jobs into AWX
  hosts: localhost
  gather_facts: false
  vars_files:
    - vars/on_controller.yml
    - vars/awx.yml
  vars:
    keelson_in: "{{ keelson_organization | default('Default') }}"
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

    - name: Load the execution environment
      awx.awx.execution_environment:
        name: Keelson
        image: "{{ keelson_image }}"
        organization: "{{ keelson_in }}"

    - name: Load the pod that mounts the volume
      awx.awx.instance_group:
        name: Keelson
        is_container_group: true
        pod_spec_override: "{{ keelson_pod | to_nice_yaml }}"

    - name: Load the notification
      awx.awx.notification_template:
        name: Keelson failures
        organization: "{{ keelson_in }}"
        notification_type: "{{ keelson_notification.type }}"
        notification_configuration: "{{ keelson_notification.configuration }}"
      no_log: true  # a webhook's URL is a secret

    - name: Load the project
      awx.awx.project:
        name: Keelson
        organization: "{{ keelson_in }}"
        scm_type: git
        scm_url: "{{ keelson_project_url }}"
        credential: "{{ keelson_project_credential | default(omit) }}"
        scm_update_on_launch: true
        scm_update_cache_timeout: 300
        notification_templates_error: [Keelson failures]
        wait: true

    - name: Load the inventories
      awx.awx.inventory:
        name: "{{ item.name }}"
        organization: "{{ keelson_in }}"
      loop: "{{ keelson_inventories }}"
      loop_control: {label: "{{ item.name }}"}

    - name: Fill them from the project
      awx.awx.inventory_source:
        name: "{{ item.name }}"
        inventory: "{{ item.name }}"
        organization: "{{ keelson_in }}"
        source: scm
        source_project: Keelson
        source_path: "{{ item.file }}"
        overwrite: true
        overwrite_vars: true
        update_on_launch: true
        update_cache_timeout: 300
        notification_templates_error: [Keelson failures]
      loop: "{{ keelson_inventories }}"
      loop_control: {label: "{{ item.name }}"}

    - name: Load the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ keelson_in }}"
        project: Keelson
        playbook: "{{ item.playbook }}"
        inventory: "{{ item.inventory }}"
        execution_environment: Keelson
        instance_groups: [Keelson]
        prevent_instance_group_fallback: true
        credentials: "{{ keelson_credentials[item.job] | default(omit) }}"
        job_type: "{{ item.job_type | default('run') }}"
        job_tags: "{{ item.job_tags | default('') }}"
        skip_tags: "{{ item.skip_tags | default('') }}"
        job_slice_count: "{{ item.slices | default(1) }}"
        extra_vars: "{{ item.extra_vars | default({}) }}"
        # A limit leaves the other slices with no host, which Ansible refuses. Their survey narrows them instead.
        ask_limit_on_launch: "{{ item.slices | default(1) | int == 1 }}"
        survey_enabled: "{{ 'survey' in item }}"
        survey_spec: "{{ item.survey | default(omit) }}"
        diff_mode: true
        allow_simultaneous: false
        timeout: 3600
        notification_templates_error: [Keelson failures]
      loop: "{{ keelson_job_templates }}"
      loop_control: {label: "{{ item.name }}"}

    - name: Schedule those that have their credentials
      awx.awx.schedule:
        name: "{{ item.name }}"
        organization: "{{ keelson_in }}"
        unified_job_template: "{{ item.name }}"
        rrule: DTSTART:20260101T{{ item.start }}Z RRULE:{{ item.every }}
        enabled: "{{ item.job in keelson_credentials | default({}) }}"
      loop: "{{ keelson_job_templates | selectattr('every', 'defined') }}"
      loop_control: {label: "{{ item.name }}"}
