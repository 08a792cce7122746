---
- name: Choose the hosts
  block:
    - name: Choose the hosts to act on  # noqa: run-once[task]
      keelson.cluster.fleet:
        do: choose
        kind: "{{ fleet_kind }}"
        role: "{{ fleet_role | default(omit) }}"
      run_once: true
      tags: [always]
      register: fleet_targets
  always:
    - name: Publish the failures
      ansible.builtin.import_tasks: publish_failures.yml
