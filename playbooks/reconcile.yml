---
# The steps are included from a list, and not guarded by conditions, so that what does not run prints nothing.
- name: Check the inventory and the certificates
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  vars_files:
    - vars/emergency.yml
  vars:
    fleet_kind: clusters
  tasks:
    - name: Begin
      ansible.builtin.include_tasks: tasks/{{ item }}.yml
      loop: "{{ ['choose_hosts'] + (['certificates'] if inventory_hostname in groups | keelson.cluster.hosts_for('pki') else []) }}"
      tags: [always]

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
    - name: Choose the steps  # noqa: ignore-errors
      keelson.cluster.reconcile_start:
        plan: "{{ reconcile_plan }}"
        cluster: "{{ inventory_hostname }}"
        only: "{{ reconcile_clusters | default(none) }}"
        pin: "{{ cluster_uid | default(none) }}"
        require_pin: "{{ reconcile_switches.cluster_require_uid }}"
        emergency: "{{ fleet_emergency }}"
      register: reconcile_start
      ignore_errors: true  # The summary fails the play.
      tags: "{{ reconcile_always }}"

    - name: Take the steps
      ansible.builtin.include_tasks: steps/{{ reconcile_task.0 }}.yml
      # Ansible merges equal includes of all hosts, and could so reorder a host's. With its whole list, each is unique.
      loop: "{{ reconcile_tasks | product([reconcile_tasks]) }}"
      loop_control:
        loop_var: reconcile_task
        label: "{{ reconcile_task.0 }}"
      vars:
        reconcile_tasks: "{{ reconcile_own | keelson.cluster.step_files(reconcile_identities) }}"
      tags: "{{ reconcile_always }}"

    - name: Summary
      keelson.cluster.cluster_report:
        host: "{{ inventory_hostname }}"
        # The first host reports on all. Each of the others only says whether it has failed.
        clusters: "{{ (ansible_play_hosts_all if report_is_first else [inventory_hostname]) | keelson.cluster.by_host(hostvars, reconcile_plan.reported) }}"
        is_first: "{{ report_is_first }}"
        identities: "{{ reconcile_identities }}"
        pki_hosts: "{{ report_pki_hosts | keelson.cluster.by_host(hostvars, {'cluster': 'pki_cluster', 'result': 'pki_info_result'}) }}"
        groups: "{{ groups }}"
        play_hosts: "{{ ansible_play_hosts_all }}"
        dest: "{{ reconcile_report | default(none) }}"
        metrics: "{{ reconcile_metrics | default(none) }}"
        fail_on_drift: "{{ reconcile_fail_on_drift | default(false) | bool }}"
        in_awx: "{{ awx_job_id is defined }}"
        volume: "{{ keelson_volume | default(none) }}"
      vars:
        report_is_first: "{{ inventory_hostname == ansible_play_hosts | first }}"
        report_pki_hosts: "{{ groups | keelson.cluster.hosts_for('pki') }}"
      register: reconcile_result
      tags: "{{ reconcile_always }}"

    - name: Finish
      ansible.builtin.include_tasks: tasks/{{ 'fail' if reconcile_result.problems else 'pass' }}.yml
      tags: "{{ reconcile_always }}"
