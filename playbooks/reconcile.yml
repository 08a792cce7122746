---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tags: [always]
  vars_files:
    - vars/emergency.yml
  tasks:
    - name: Choose the hosts
      ansible.builtin.import_tasks: tasks/choose_hosts.yml
      vars: {fleet_kind: clusters}

- name: Reconcile each cluster
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  strategy: linear  # so that every cluster is identified before any is written to
  vars_files:
    - vars/on_controller.yml
    - vars/emergency.yml
    - vars/reconcile.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  tasks:
    - name: Choose the steps
      tags: [always]
      ansible.builtin.set_fact:
        reconcile_plan: "{{ reconcile_new_plan }}"
        reconcile_passed: []
        reconcile_errors: {}
        reconcile_emergency: "{{ fleet_emergency }}"

    - name: Connection
      tags: [always]
      when: "'connection' in reconcile_ready"
      block:
        - name: Identify the cluster
          ansible.builtin.include_tasks:
            file: tasks/identify.yml
            apply: {tags: [always]}
      rescue:
        - name: Go on without this cluster
          ansible.builtin.import_tasks: tasks/note_error.yml
          vars: {reconcile_step: connection}

    - name: Audit
      tags: [always]  # The plan reads the tags, so that --tags secrets does not slip past the audit.
      when: "'audit' in reconcile_ready"
      block:
        - name: Audit the manifests
          tags: [audit]
          ansible.builtin.include_tasks:
            file: tasks/audit.yml
            apply: {tags: [always]}
      rescue:
        - name: Close the gate
          ansible.builtin.import_tasks: tasks/note_error.yml
          vars: {reconcile_step: audit}

    - name: Secrets
      tags: [secrets]
      when: "'secrets' in reconcile_ready"
      block:
        - name: Sync the Secrets
          ansible.builtin.import_role:
            name: keelson.cluster.kms
      rescue:
        - name: Go on to the next step
          ansible.builtin.import_tasks: tasks/note_error.yml
          vars: {reconcile_step: secrets}

    - name: Tunnels
      tags: [tunnels]
      when: "'tunnels' in reconcile_ready"
      block:
        - name: Reconcile the tunnels
          ansible.builtin.include_role:
            name: keelson.cluster.tunnel
            apply: {tags: [tunnels]}
      rescue:
        - name: Go on to the next step
          ansible.builtin.import_tasks: tasks/note_error.yml
          vars: {reconcile_step: tunnels}

    - name: Adoption
      tags: [adoption]
      when: "'adoption' in reconcile_ready"
      module_defaults:
        group/keelson.cluster.kubernetes: "{{ adoption_connection | default(cluster_connection) | default({}) }}"
      block:
        - name: Prove the adoptions
          ansible.builtin.include_tasks:
            file: tasks/prove.yml
            apply: {tags: [adoption]}
      rescue:
        - name: Go on to the next step
          ansible.builtin.import_tasks: tasks/note_error.yml
          vars: {reconcile_step: adoption}

- name: Look at the certificates
  hosts: "{{ groups | keelson.cluster.hosts_for('pki') or '!all' }}"
  gather_facts: false
  tags: [certificates]
  tasks:
    - name: Find what expires  # noqa: ignore-errors
      keelson.cluster.pki_info:
        path: "{{ (pki_layout | default('kubeadm') | keelson.cluster.pki_paths(pki_root | default(none))).root }}"
        warn_days: "{{ pki_warn_days | default(omit) }}"
        fail_on_problems: true
      when: reconcile_emergency_path is undefined
      register: pki_info_result
      ignore_errors: true  # the report fails the play
      ignore_unreachable: true

- name: Report
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  strategy: linear
  tags: [always]
  vars_files:
    - vars/on_controller.yml
  tasks:
    - name: Gather the results  # noqa: run-once[task]
      keelson.cluster.cluster_report:
        clusters: "{{ ansible_play_hosts_all | keelson.cluster.by_host(hostvars, reconcile_plan.reported) }}"
        pki_hosts: "{{ report_pki_hosts | keelson.cluster.by_host(hostvars, {'cluster': 'pki_cluster', 'result': 'pki_info_result'}) }}"
        groups: "{{ groups }}"
        dest: "{{ reconcile_report | default(none) }}"
        fail_on_drift: "{{ reconcile_fail_on_drift | default(false) | bool }}"
      vars:
        report_pki_hosts: "{{ groups | keelson.cluster.hosts_for('pki') }}"
      run_once: true
      register: reconcile_result

    - name: Keep the summary with the job  # noqa: run-once[task]
      ansible.builtin.set_stats:
        data:
          keelson: "{{ reconcile_result.artifact }}"
      run_once: true

    - name: Summary  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ reconcile_result.lines }}"
      run_once: true

    - name: Require a durable report
      keelson.cluster.require_durable:
        files: ["{{ reconcile_report | default(none) }}"]
        volume: "{{ keelson_volume | default(none) }}"
      when: awx_job_id is defined

    - name: Fail where a step did
      ansible.builtin.fail:
        msg: "{{ reconcile_result.problems[inventory_hostname] | join(newline) }}"
      vars:
        newline: "\n"
      when: reconcile_result.problems[inventory_hostname] | length > 0
