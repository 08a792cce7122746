---
# Three hosts that all live on this machine, each in a folder of its own.
# For real hosts, drop the three `ansible_*` variables and `pki_root`, and give each its own `pki_address`.
all:
  vars:
    ansible_connection: local
    ansible_pipelining: true
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    pki_root: "{{ example_folder | default(inventory_dir ~ '/../build/example') }}/{{ inventory_hostname }}"
    pki_address: 127.0.0.1
    pki_api_endpoint: https://127.0.0.1:6443

pki_authority:
  hosts:
    vault:

kube_control_plane:
  hosts:
    cp1:

etcd:
  hosts:
    cp1:

kube_node:
  hosts:
    worker1:
