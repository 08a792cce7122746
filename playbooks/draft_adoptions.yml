---
- name: Check the folder
  hosts: "{{ 'clusters' if 'clusters' in groups else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Require a folder
      ansible.builtin.fail:
        msg: Set adoption_folder to the folder that is to hold the contracts and the baselines.
      when: (adoption_folder | default("", true)) == ""

- name: Draft the contracts and take the baselines of all safe Applications
  ansible.builtin.import_playbook: rehearse_adoption.yml
  vars:
    rehearsal_dest: "{{ adoption_folder }}"
