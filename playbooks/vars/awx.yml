---
# What awx_setup loads. Text tagged !unsafe is AWX's own template language.
keelson_credential_types:
  - name: Keelson kubeconfig
    description: One kubeconfig, with a context for each cluster.
    inputs:
      fields:
        - {id: kubeconfig, label: Kubeconfig, type: string, secret: true, multiline: true}
      required: [kubeconfig]
    injectors:
      file: {template: !unsafe "{{ kubeconfig }}"}
      env: {K8S_AUTH_KUBECONFIG: !unsafe "{{ tower.filename }}"}
  - name: Keelson KMS identity
    description: The identity that a signed or bound KMS has enrolled.
    inputs:
      fields:
        - {id: mnemonic, label: Mnemonic, type: string, secret: true}
        - {id: service_path, label: Service path, type: string}
      required: [mnemonic, service_path]
    injectors:
      env:
        KEELSON_KMS_MNEMONIC: !unsafe "{{ mnemonic }}"
        KEELSON_KMS_SERVICE_PATH: !unsafe "{{ service_path }}"
  - name: Keelson Vault
    description: A Vault or OpenBao, with either a token or an AppRole.
    inputs:
      fields:
        - {id: address, label: Address, type: string}
        - {id: token, label: Token, type: string, secret: true}
        - {id: role_id, label: Role id, type: string}
        - {id: secret_id, label: Secret id, type: string, secret: true}
        - {id: vault_namespace, label: Namespace, type: string}
        - {id: ca_cert, label: CA certificate, type: string, multiline: true}
      required: [address]
    injectors:
      file: {template: !unsafe "{{ ca_cert }}"}
      env:
        VAULT_ADDR: !unsafe "{{ address }}"
        VAULT_TOKEN: !unsafe "{{ token }}"
        VAULT_ROLE_ID: !unsafe "{{ role_id }}"
        VAULT_SECRET_ID: !unsafe "{{ secret_id }}"
        VAULT_NAMESPACE: !unsafe "{{ vault_namespace }}"
        VAULT_CACERT: !unsafe "{% if ca_cert %}{{ tower.filename }}{% endif %}"
  - name: Keelson Cloudflare
    description: An API token for tunnels and DNS.
    inputs:
      fields:
        - {id: api_token, label: API token, type: string, secret: true}
        - {id: account_id, label: Account id, type: string}
      required: [api_token, account_id]
    injectors:
      env:
        CLOUDFLARE_API_TOKEN: !unsafe "{{ api_token }}"
        CLOUDFLARE_ACCOUNT_ID: !unsafe "{{ account_id }}"
  - name: Keelson backup passphrase
    description: What encrypts the backups of a PKI's authority.
    inputs:
      fields:
        - {id: passphrase, label: Passphrase, type: string, secret: true}
      required: [passphrase]
    injectors:
      env: {KEELSON_BACKUP_PASSPHRASE: !unsafe "{{ passphrase }}"}

# AWX reads only the group_vars and host_vars that lie beside an inventory's file.
keelson_inventories:
  - {name: Keelson clusters, file: "{{ keelson_clusters_file | default('clusters.yml') }}"}
  - {name: Keelson hosts, file: "{{ keelson_hosts_file | default('hosts.yml') }}"}

# A slice sees only its own hosts. So clusters must be pinned, and a PKI job, which needs them all, is never sliced.
keelson_job_templates:
  - name: Keelson reconcile
    job: reconcile
    playbook: reconcile.yml
    inventory: Keelson clusters
    skip_tags: adoption
    slices: "{{ keelson_slices | default(2) }}"
    extra_vars: {cluster_require_uid: true}
    questions: &all "{{ keelson_cluster_questions + keelson_secret_questions + keelson_tunnel_questions }}"
    start: "000000"
    every: FREQ=MINUTELY;INTERVAL=10
  - name: Keelson emergency sync
    job: reconcile
    playbook: reconcile.yml
    inventory: Keelson clusters
    questions: "{{ keelson_emergency_questions + keelson_cluster_questions + keelson_secret_questions }}"
  - name: Keelson drift check
    job: drift
    playbook: reconcile.yml
    inventory: Keelson clusters
    job_type: check
    skip_tags: adoption
    slices: "{{ keelson_slices | default(2) }}"
    extra_vars: {cluster_require_uid: true, reconcile_fail_on_drift: true}
    questions: *all
    start: "000700"  # between two reconciles
    every: FREQ=HOURLY;INTERVAL=1
  - name: Keelson adoption proof
    job: proof
    playbook: reconcile.yml
    inventory: Keelson clusters
    job_tags: adoption
    questions: "{{ keelson_proof_questions }}"
    start: "020400"
    every: FREQ=DAILY;INTERVAL=1
  - name: Keelson certificate renewal
    job: renewal
    playbook: renew.yml
    inventory: Keelson hosts
    questions: "{{ keelson_renewal_questions }}"
    start: "030400"
    every: FREQ=DAILY;INTERVAL=1

# The pod meets the restricted Pod Security Standard, and has what a namespace's quota asks for.
keelson_restricted: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
keelson_usual_resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {cpu: "2", memory: 2Gi}

keelson_pod:
  apiVersion: v1
  kind: Pod
  metadata:
    namespace: "{{ keelson_awx_namespace | default('awx') }}"
  spec:
    automountServiceAccountToken: false
    securityContext: "{{ keelson_restricted | combine(keelson_pod_security | default({'fsGroup': 1000})) }}"
    imagePullSecrets: "{{ [{'name': keelson_pull_secret}] if keelson_pull_secret is defined else [] }}"
    containers:
      - name: worker
        image: "{{ keelson_image }}"
        args: [ansible-runner, worker, --private-data-dir=/runner]
        resources: "{{ keelson_resources | default(keelson_usual_resources) }}"
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: keelson, mountPath: /var/lib/keelson}
    volumes:
      - name: keelson
        persistentVolumeClaim:
          claimName: "{{ keelson_claim | default('keelson') }}"
