---
- name: Make the link's folder
  ansible.builtin.file:  # noqa: risky-file-permissions
    path: "{{ pki_admin_link | dirname }}"
    state: directory

- name: Link the admin kubeconfig
  ansible.builtin.file:
    src: "{{ (pki_layout | keelson.cluster.pki_paths(pki_root | default(none))).admin }}"
    dest: "{{ pki_admin_link }}"
    state: link
    follow: false
    force: "{{ ansible_check_mode }}"  # in a dry run the kubeconfig may not exist yet
