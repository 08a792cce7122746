---
- name: Check the inventory
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tags: [always]
  tasks:
    - name: Require clusters
      ansible.builtin.import_tasks: tasks/require_clusters.yml

    - name: Require a real path for an emergency  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: reconcile_emergency_path must name one path in the store, and not all of it, beside a reconcile_emergency_reason.
      when: >-
        reconcile_emergency_path is defined
        and '' in [reconcile_emergency_path | string | trim(' /'), reconcile_emergency_reason | default('') | string | trim]
      run_once: true

- name: Reconcile each cluster
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  strategy: linear  # so that every cluster is identified before any is written to
  vars_files:
    - vars/on_controller.yml
    - vars/reconcile.yml
  module_defaults:
    group/keelson.cluster.kubernetes: "{{ cluster_connection | default({}) }}"
  tasks:
    - name: Connection
      tags: [always]
      when: reconcile_needs_identity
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
      tags: [audit, always]  # --tags secrets must not slip past the gate
      when:
        - reconcile_is_reached and reconcile_has_audit and not reconcile_is_emergency
        - ansible_run_tags | intersect(['all', 'audit', 'secrets', 'tunnels']) | length > 0
      block:
        - name: Audit the manifests
          ansible.builtin.include_role:
            name: keelson.cluster.audit
            apply: {tags: [audit, always]}
          vars:
            audit_base: "{{ '.' | realpath }}"
      rescue:
        - name: Close the gate
          ansible.builtin.import_tasks: tasks/note_error.yml
          vars: {reconcile_step: audit}

    - name: Note what the gate holds back
      tags: [always]
      ansible.builtin.set_fact:
        reconcile_is_gated: true
        reconcile_blocked: "{{ dict(reconcile_writers | product(['not run, since the audit did not pass'])) if not reconcile_may_write else {} }}"
      when: reconcile_is_reached and reconcile_has_audit

    - name: Secrets
      tags: [secrets]
      when: reconcile_may_write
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
      when: reconcile_may_write and reconcile_has_tunnels and not reconcile_is_emergency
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
      when: reconcile_is_reached and reconcile_has_proofs and not reconcile_is_emergency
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
  hosts: "{{ ['pki_authority', 'kube_control_plane', 'etcd', 'kube_node'] | select('in', groups) | default('!all', true) }}"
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
        dest: "{{ reconcile_report | default(none) }}"
        fail_on_drift: "{{ reconcile_fail_on_drift | default(false) | bool }}"
        emergency: >-
          {{ {'path': reconcile_emergency_path, 'reason': reconcile_emergency_reason}
             if reconcile_emergency_path is defined else none }}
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
      ansible.builtin.import_tasks: tasks/require_durable.yml
      vars:
        durable_files: "{{ [reconcile_report | default(none)] }}"

    - name: Fail where a step did
      ansible.builtin.fail:
        msg: "{{ reconcile_result.problems[inventory_hostname] | join(newline) }}"
      vars:
        newline: "\n"
      when: reconcile_result.problems[inventory_hostname] | length > 0
