---
pki_layout: kubeadm
pki_cluster: ""
pki_node_name: "{{ inventory_hostname }}"
pki_service_cidr: 10.96.0.0/12
pki_cluster_domain: cluster.local
pki_api_sans: []
pki_etcd_sans: []
pki_drop_sans: false
pki_key_type: rsa-2048
pki_ca_days: 3650
pki_ca_subject: {}
pki_generate_ca: true
pki_certificates: {}
pki_extra_certificates: []
pki_take_over: false

pki_actions: {}
pki_ports: {}
pki_timeout: 120
pki_allow_downtime: false
pki_break_lock: false
pki_warn_days: 30
pki_accept: []
pki_rejoin: []

pki_drop_old: false
pki_ignore_nodes: false
pki_ignore_pods: false
pki_ignore_tokens: false
pki_restart_pods: false
pki_restart_batch: 2
pki_search_paths: []

pki_signer_generate_certificate: true
pki_signer_generate_token: true
pki_signer_port: 8888
pki_signer_days: 30
pki_signer_dir: /var/lib/cfssl
pki_signer_program: /usr/bin/multirootca
pki_signer_package: golang-cfssl
pki_trust_on_first_use: false
pki_renewer: /usr/local/lib/keelson/renew.pyz
pki_unit_dir: /etc/systemd/system
pki_start_units: true
