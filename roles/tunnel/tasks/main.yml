---
- name: Reconcile both kinds of tunnel, even if the first fails
  block:
    - name: Take the declared tunnels
      ansible.builtin.import_tasks: declared.yml
      when: tunnel_name is defined or tunnel_list is defined
  always:
    - name: Take the resources
      ansible.builtin.import_tasks: resources.yml
      when: tunnel_resources | default(false) | bool
