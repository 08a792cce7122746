---
argument_specs:
  main:
    short_description: Make and maintain the certificates and kubeconfigs of Kubernetes clusters
    description:
      - Gives the hosts of the groups C(pki_authority), C(kube_control_plane), C(etcd) and C(kube_node) their files,
        in kubeadm's names and layout.
      - Run it on all of them in one play, with the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options:
      pki_root:
        description: The folder for the kubeconfigs and for C(pki/).
        type: path
        default: /etc/kubernetes
      pki_address:
        description: The IP address or DNS name at which the host serves. Only a pure authority needs none.
        type: str
      pki_api_endpoint:
        description: The cluster's URL, such as C(https://api.example.com:6443). Control planes and nodes need it.
        type: str
      pki_api_port:
        description:
          - The port of the host's own API server.
          - By default that of O(pki_api_endpoint) if this is the host's address, and otherwise 6443.
        type: int
      pki_cluster:
        description: Ties the host to the authority that has the same value. Needed in an inventory of several clusters.
        type: str
        default: ""
      pki_node_name:
        description: The host's name in Kubernetes and etcd. By default its inventory name, in lower case.
        type: str
      pki_service_cidr:
        description: The API server's C(--service-cluster-ip-range), whose first address becomes a SAN.
        type: str
        default: 10.96.0.0/12
      pki_cluster_domain:
        description: The cluster's DNS domain.
        type: str
        default: cluster.local
      pki_api_sans:
        description: More DNS names and IP addresses for the API server's certificate.
        type: list
        elements: str
        default: []
      pki_etcd_sans:
        description: More DNS names and IP addresses for etcd's server and peer certificates.
        type: list
        elements: str
        default: []
      pki_key_type:
        description:
          - One of C(rsa-2048), C(rsa-3072), C(rsa-4096), C(ecdsa-p256) and C(ecdsa-p384).
          - The authority's value also applies to the CAs and the service-account key when they are made.
        type: str
        default: rsa-2048
      pki_ca_days:
        description: The life of a new CA.
        type: int
        default: 3650
      pki_leaf_days:
        description: The life of every other certificate, which never outlasts its CA.
        type: int
        default: 365
      pki_take_over:
        description: Allow certificates to be replaced in a folder that another tool made.
        type: bool
        default: false
      pki_extra_certificates:
        description: More certificates for this host.
        type: list
        elements: dict
        default: []
        options:
          name:
            description: Gives C(pki/NAME.crt) and C(pki/NAME.key), or C(NAME.conf).
            type: str
            required: true
          issuer:
            description: The CA that signs it.
            type: str
            choices: [ca, etcd/ca, front-proxy-ca]
            default: ca
          common_name:
            description: Its CN, which is its user in Kubernetes. By default its name.
            type: str
          organizations:
            description: Its O values, which are its groups in Kubernetes.
            type: list
            elements: str
          usages:
            description: What it may be used for.
            type: list
            elements: str
            choices: [client, server]
            default: [client]
          sans:
            description: Its DNS names and IP addresses. A server needs at least one.
            type: list
            elements: str
          kubeconfig:
            description: Write it as a kubeconfig for O(pki_api_endpoint).
            type: bool
            default: false
          key_type:
            description: By default O(pki_key_type).
            type: str
          days:
            description: By default O(pki_leaf_days).
            type: int
