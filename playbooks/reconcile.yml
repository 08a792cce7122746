---
# The steps, their order and what lets each of them run are in plugins/module_utils/fleet.
- name: Check the inventory and the certificates
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  any_errors_fatal: true
  vars:
    # The guards and the summary run whatever the tags are, even with --skip-tags always.
    reconcile_always: &always "{{ ansible_run_tags | list if 'always' in ansible_skip_tags else ['always'] }}"
  tasks:
    - name: Begin
      block:
        - name: Begin
          keelson.cluster.cluster_reconcile: {do: begin}
          # Only a PKI host is connected to, so no other host's connection needs to be usable.
          delegate_to: "{{ inventory_hostname if inventory_hostname in groups | keelson.cluster.hosts_for('pki') else 'localhost' }}"
          register: reconcile_start
          tags: "{{ reconcile_always }}"
      always:
        - name: Publish the failures
          ansible.builtin.import_tasks: tasks/publish_failures.yml

- name: Reconcile each cluster
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  strategy: linear
  vars_files:
    - vars/on_controller.yml
  vars:
    reconcile_always: *always
  tasks:
    - name: Reconcile  # noqa: ignore-errors
      keelson.cluster.cluster_reconcile: {do: steps}
      register: reconcile_result
      ignore_errors: true  # The summary fails the cluster.
      tags: "{{ reconcile_always }}"

    - name: End
      block:
        - name: Summary
          keelson.cluster.cluster_reconcile: {do: sum_up}
          tags: "{{ reconcile_always }}"
      always:
        - name: Publish the failures
          ansible.builtin.import_tasks: tasks/publish_failures.yml
