---
pki_root: /etc/kubernetes
pki_cluster: ""
pki_node_name: "{{ inventory_hostname }}"
pki_service_cidr: 10.96.0.0/12
pki_cluster_domain: cluster.local
pki_api_sans: []
pki_etcd_sans: []
pki_key_type: rsa-2048
pki_ca_days: 3650
pki_leaf_days: 365
pki_extra_certificates: []
pki_take_over: false
