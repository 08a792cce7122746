---
argument_specs:
  main:
    short_description: Make and maintain the certificates and kubeconfigs of Kubernetes clusters
    description:
      - Gives the hosts of the groups C(pki_authority), C(kube_control_plane), C(etcd) and C(kube_node) their files,
        in the layout of O(pki_layout).
      - Run it on all of them in one play, with the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options: &common
      pki_root:
        description: The folder for the kubeconfigs and for C(pki/). By default C(/etc/kubernetes), or NixOS's own.
        type: path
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
        description: The life of every other certificate, which never outlasts its CA. By default 365, or 30 for NixOS.
        type: int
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
          owner:
            description: By default O(pki_owner).
            type: str
          mode:
            description: Of its key or kubeconfig, such as C("0640").
            type: str
          action:
            description: What to restart when it changes, by the names of O(pki_actions).
            type: list
            elements: str
      pki_layout:
        description: kubeadm's file names and three CAs, kubespray's, or those of NixOS's module with one CA.
        type: str
        choices: [kubeadm, kubespray, nixos]
        default: kubeadm
      pki_drop_sans:
        description: V(true), or the SANs that a certificate may lose because the inventory lacks them.
        type: raw
        default: false
      pki_generate_ca:
        description: Make the CAs that a new authority lacks.
        type: bool
        default: true
      pki_ca_subject:
        description: The C(CN), C(O), C(OU), C(L), C(ST) and C(C) of the cluster CA, when it is first made.
        type: dict
        default: {}
      pki_ca_path:
        description: Keeps the cluster CA at C(PATH.pem) and C(PATH-key.pem) on the authority. For NixOS, C(/var/lib/cfssl/ca).
        type: path
      pki_admin_link:
        description: Where to link the admin kubeconfig on each control plane.
        type: path
      pki_owner:
        description: The C(user) or C(user:group) of the host's files. By default a file keeps its owner.
        type: str
      pki_certificates:
        description: The C(owner), C(mode), C(action) and C(organizations) of the layout's certificates, by name.
        type: dict
        default: {}
      pki_actions:
        description: The command of each action, run with no shell. An empty one does nothing.
        type: dict
        default: {}
      pki_kubelet_dir:
        description:
          - The kubelet's own folder, with its certificates and the tokens of its pods.
          - It defaults to C(/var/lib/kubelet), or C(/var/lib/kubernetes) on NixOS, unless O(pki_root) is another folder
            than the layout's.
        type: path
      pki_ports:
        description: The port at which to check each component, or 0 for no check.
        type: dict
        default: {}
      pki_timeout:
        description: Seconds for an action, for a server to become healthy, and for the signer to answer.
        type: int
        default: 120
      pki_allow_downtime:
        description: Restart a server although too few of its peers are healthy.
        type: bool
        default: false
      pki_break_lock:
        description: Take the cluster from a run that died on another controller.
        type: bool
        default: false
      pki_ignore_pods:
        description: V(true), or the C(namespace/name) of pods that need no restart.
        type: raw
        default: false
      pki_restart_pods:
        description: V(true), or the C(namespace/name) of the pods to evict so that they read new keys and files.
        type: raw
        default: false
      pki_restart_batch:
        description: How many pods are evicted before their replacements must be ready.
        type: int
        default: 2
      pki_ignore_tokens:
        description: V(true), or the C(namespace/name) of the pods and Secrets whose tokens may cease to work.
        type: raw
        default: false
      pki_ignore_nodes:
        description: V(true), or the Nodes that are down or outside the inventory, and may lose their trust.
        type: raw
        default: false
      pki_warn_days:
        description: A renewal fails if something that it cannot renew ends within so many days.
        type: int
        default: 30
      pki_accept:
        description: The names of the problems to let pass, as their failures print them. Patterns are allowed.
        type: raw
        default: []
      pki_rejoin:
        description: The hosts that missed a rotation, and whose files of the earlier CAs may be replaced.
        type: raw
        default: []
      pki_signer_address:
        description: On the authority, the name or address of its signer, which gets it a TLS certificate.
        type: str
      pki_signer_generate_certificate:
        description: Issue and renew that certificate.
        type: bool
        default: true

  renew:
    short_description: Renew what is due, and restart what needs it, one server at a time
    description: What the playbook C(keelson.cluster.pki_renew) runs. Use the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options: *common

  rotate:
    short_description: Replace CAs or the service-account key with no downtime
    description: What the playbook C(keelson.cluster.pki_rotate) runs. Use the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options:
      <<: *common
      pki_backup_dir:
        description: The folder of the backups, on the controller.
        type: path
      pki_backup_passphrase:
        description: At least 16 characters. Falls back to E(KEELSON_BACKUP_PASSPHRASE).
        type: str
        no_log: true
      pki_rotate:
        description: Any of C(ca), C(etcd/ca), C(front-proxy-ca) and C(sa).
        type: list
        elements: str
        required: true
      pki_drop_old:
        description: Confirms the second run, which ends the trust in the old keys.
        type: bool
        default: false
      pki_search_paths:
        description: More folders and files, or patterns, that the drop searches for what depends on the old keys.
        type: list
        elements: str
        default: []

  backup:
    short_description: Save the authority's keys, encrypted, on the controller
    description: What the playbook C(keelson.cluster.pki_backup) runs. Use the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options:
      <<: *common
      pki_backup_dir:
        description: The folder of the backups, on the controller.
        type: path
      pki_backup_passphrase:
        description: At least 16 characters. Falls back to E(KEELSON_BACKUP_PASSPHRASE).
        type: str
        no_log: true

  restore:
    short_description: Put back what the authority lacks
    description: What the playbook C(keelson.cluster.pki_restore) runs. Use the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options:
      <<: *common
      pki_backup_dir:
        description: The folder of the backups, on the controller.
        type: path
      pki_backup_passphrase:
        description: At least 16 characters. Falls back to E(KEELSON_BACKUP_PASSPHRASE).
        type: str
        no_log: true
      pki_backup_file:
        description: The backup to restore. By default the newest.
        type: path

  signer:
    short_description: Run cfssl's multirootca on the authority
    description: What the playbook C(keelson.cluster.pki_signer) runs. Use the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options:
      <<: *common
      pki_unit_dir:
        description: Where systemd units go.
        type: path
        default: /etc/systemd/system
      pki_start_units:
        description: Enable and start the units. Turn it off to build an image.
        type: bool
        default: true
      pki_join_token:
        description: 32 or more hex digits.
        type: str
        no_log: true
      pki_signer_generate_token:
        description: Make a token if none is given or stored.
        type: bool
        default: true
      pki_signer_listen:
        description: The address to listen on. By default all.
        type: str
      pki_signer_port:
        description: Its port.
        type: int
        default: 8888
      pki_signer_days:
        description: The life of what it signs.
        type: int
        default: 30
      pki_signer_dir:
        description: The folder of its token and configuration.
        type: path
        default: /var/lib/cfssl
      pki_signer_package:
        description: The package to install, or an empty string.
        type: str
        default: golang-cfssl
      pki_signer_program:
        description: The program.
        type: path
        default: /usr/bin/multirootca

  join:
    short_description: Get a host's certificates from a cfssl signer, and renew them there
    description: What the playbook C(keelson.cluster.pki_join) runs. Use the linear strategy and no C(serial).
    author: The keelson.cluster maintainers
    options:
      <<: *common
      pki_unit_dir:
        description: Where systemd units go.
        type: path
        default: /etc/systemd/system
      pki_start_units:
        description: Enable and start the units. Turn it off to build an image.
        type: bool
        default: true
      pki_signer_url:
        description: Such as C(https://ca.example.com:8888).
        type: str
        required: true
      pki_join_token:
        description: The signer's token.
        type: str
        required: true
        no_log: true
      pki_ca_pin:
        description: The C(sha256:) hash of the CA's public key.
        type: list
        elements: str
      pki_trust_on_first_use:
        description: With no pin, accept whichever CA answers.
        type: bool
        default: false
      pki_signer_profile:
        description: An existing signer's one profile. Its certificates may then allow more usages than asked.
        type: str
      pki_signer_label:
        description: The signer's label, if it has several CAs.
        type: str
      pki_renewer:
        description: Where the renewing program goes.
        type: path
        default: /usr/local/lib/keelson/renew.pyz
