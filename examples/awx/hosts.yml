---
all:
  vars:
    ansible_become: true
    pki_backup_dir: "{{ keelson_volume }}/backups"
    pki_api_endpoint: https://api.prod.example.com:6443
pki_authority:
  hosts:
    vault.example.com:
kube_control_plane:
  hosts:
    cp1.example.com: {pki_address: 192.0.2.11}
etcd:
  children:
    kube_control_plane:
