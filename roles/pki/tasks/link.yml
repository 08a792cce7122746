---
- name: Make the link's folder
  ansible.builtin.file:  # noqa: risky-file-permissions
    path: "{{ pki_admin_link | dirname }}"
    state: directory

- name: Link the admin kubeconfig
  ansible.builtin.file:
    src: "{{ pki_root | default(pki_usual.root) }}/{{ pki_usual.admin }}"
    dest: "{{ pki_admin_link }}"
    state: link
    follow: false
    force: "{{ ansible_check_mode }}"  # in a dry run the kubeconfig may not exist yet
  vars:
    pki_usual: "{{ pki_layouts[pki_layout] }}"
