---
- name: Say what a real run would load next
  ansible.builtin.debug:
    msg: "{{ ['Keelson'] + (keelson_inventories + keelson_job_templates) | map(attribute='name') | list }}"
  changed_when: true
  when: not keelson_has_foundation | bool

- name: Load the jobs
  when: keelson_has_foundation | bool
  block:
    - name: Fill the inventories from the project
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
        notification_templates_error: ["{{ keelson_loaded_notification.id }}"]
      loop: "{{ keelson_inventories }}"
      loop_control: {label: "{{ item.name }}"}

    - name: Find the organization's own credentials
      ansible.builtin.set_fact:
        keelson_credential_ids: >-
          {{ query('awx.awx.controller_api', 'credentials', query_params={'organization__name': keelson_in}, return_all=true)
             | items2dict('name', 'id') }}
      when: keelson_credentials is defined

    - name: Load the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ keelson_in }}"
        project: Keelson
        playbook: "{{ item.playbook }}"
        inventory: "{{ (keelson_loaded_inventories.results | selectattr('item.name', 'eq', item.inventory) | first).id }}"
        execution_environment: "{{ keelson_loaded_image.id }}"
        instance_groups: ["{{ keelson_loaded_pod.id }}"]
        prevent_instance_group_fallback: true
        credentials: "{{ keelson_names | map('extract', keelson_by_name) | list if keelson_names else omit }}"
        job_type: "{{ item.job_type | default('run') }}"
        job_tags: "{{ item.job_tags | default('') }}"
        skip_tags: "{{ item.skip_tags | default('') }}"
        job_slice_count: "{{ item.slices | default(1) }}"
        extra_vars: "{{ item.extra_vars | default({}) }}"
        # A limit leaves the other slices with no host, which Ansible refuses. Their survey narrows them instead.
        ask_limit_on_launch: "{{ item.slices | default(1) | int == 1 }}"
        survey_enabled: true
        survey_spec:
          name: This run
          description: Answer only what a failure has told you to set.
          spec: "{{ item.questions }}"
        diff_mode: true
        allow_simultaneous: false
        timeout: 3600
        notification_templates_error: ["{{ keelson_loaded_notification.id }}"]
      vars:
        keelson_names: "{{ keelson_credentials[item.job] | default([]) }}"
        # A credential that the organization does not own keeps its name.
        keelson_by_name: "{{ dict(keelson_names | zip(keelson_names)) | combine(keelson_credential_ids) }}"
      loop: "{{ keelson_job_templates }}"
      loop_control: {label: "{{ item.name }}"}
      register: keelson_loaded_templates

    - name: Schedule those that have their credentials
      awx.awx.schedule:
        name: "{{ item.name }}"
        organization: "{{ keelson_in }}"
        unified_job_template: "{{ item.name }}"
        rrule: DTSTART:20260101T{{ item.start }}Z RRULE:{{ item.every }}
        enabled: "{{ item.job in keelson_credentials | default({}) }}"
      loop: >-
        {{ keelson_loaded_templates.results | selectattr('id', 'defined') | map(attribute='item')
           | selectattr('every', 'defined') | list }}
      loop_control: {label: "{{ item.name }}"}
