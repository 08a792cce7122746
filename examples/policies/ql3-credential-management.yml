---
# yaml-language-server: $schema=../../schemas/policy.json
version: 1
description: >-
  What QingLong 3's provider credential manager and its client must look like, file by file.
  Set `root` to a QingLong checkout.

anchors:
  - &deployment "**/provider-credential-management/base/deployment.yaml"
  - &network_policy "**/provider-credential-management/base/network-policy.yaml"
  - &job "**/provider-credential-management-client/base/job.yaml"
  - &manager ql3-provider-credential-management
  - &no_token {path: automountServiceAccountToken, equals: false}

paths:
  - deploy/kubernetes/ql3-cluster/operations/kustomization.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/config.example.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/base/deployment.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/base/network-policy.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/base/pod-disruption-budget.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/base/service-account.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/base/service.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/cloudnative-pg/deployment-patch.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/cloudnative-pg/kustomization.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/cloudnative-pg/network-policy-patch.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management-client/config.example.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management-client/kustomization.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management-client/base/job.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management-client/base/network-policy.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management-client/base/service-account.yaml

input_code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_DEPLOYMENT_AUDIT_UNAVAILABLE

report:
  profile: cluster-admin
  manager: optional-tls13-mtls-oidc-https
  client: caller-driven-one-shot
  postgresAuthority: ql3_ai_credential_manager

rules:
  # The manager

  - code: &availability QL3_PROVIDER_CREDENTIAL_MANAGEMENT_AVAILABILITY_INVALID
    message: The manager must survive a rollout and the loss of a node
    match: {file: *deployment, kind: Deployment, name: *manager}
    expect:
      - {path: spec.replicas, equals: 2}
      - {path: spec.strategy.rollingUpdate.maxUnavailable, equals: 0}
      - {path: $pod.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution, min_length: 1}
  - code: *availability
    match: {file: "**/provider-credential-management/base/pod-disruption-budget.yaml"}
    expect:
      - {path: spec.minAvailable, equals: 1}

  - code: &account QL3_PROVIDER_CREDENTIAL_MANAGEMENT_SERVICE_ACCOUNT_INVALID
    message: The manager has an account of its own, and no token
    match: {file: *deployment}
    expect:
      - {path: spec.template.spec, expect: [*no_token, {path: serviceAccountName, equals: *manager}]}
  - code: *account
    match: {file: "**/provider-credential-management/base/service-account.yaml"}
    expect: [*no_token]

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_SERVICE_INVALID
    message: The Service offers one port, inside the cluster
    match: {file: "**/provider-credential-management/base/service.yaml"}
    expect:
      - {path: spec.type, equals: ClusterIP}
      - {path: spec.ports, length: 1}
      - {path: "spec.ports[0].port", equals: 8446}
      - {path: "spec.ports[0].protocol", equals: TCP}

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_ENV_INVALID
    message: The manager's limits are fixed
    match: {file: *deployment}
    expect:
      - path: spec.template.spec.containers[0].env
        expect:
          - {path: "named(@, 'QL3_PROFILE').value", equals: cluster-admin}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_ENABLED').value", equals: "true"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_PORT').value", equals: "8446"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_MAX_BODY_BYTES').value", equals: "32768"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_MAX_CONNECTIONS').value", equals: "32"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_MAX_CONCURRENT_REQUESTS').value", equals: "8"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_PEER_REQUEST_LIMIT').value", equals: "30"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_GLOBAL_REQUEST_LIMIT').value", equals: "120"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_MANAGEMENT_MAX_RATE_LIMIT_PEERS').value", equals: "256"}
          - {path: "named(@, 'QL3_POSTGRES_AI_CREDENTIAL_MANAGER_TLS_MODE').value", equals: verify-full}
          - {path: "named(@, 'QL3_POSTGRES_AI_CREDENTIAL_MANAGER_POOL_MAX').value", equals: "2"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_TEST_PLAN_LIFETIME_MS').value", equals: "60000"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_TEST_QUOTA_WINDOW_MS').value", equals: "60000"}
          - {path: "named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_TEST_QUOTA_LIMIT').value", equals: "5"}
          - path: named(@, 'QL3_MODEL_PROVIDER_CREDENTIAL_TEST_ALLOWLIST_FILE').value
            equals: /var/run/qinglong3/provider-credential-test/allowlist.json

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_CONTAINER_INVALID
    message: The manager runs its own program, locked down
    match: {file: *deployment}
    expect:
      - {path: spec.template.spec.securityContext.runAsNonRoot, equals: true}
      - path: spec.template.spec.containers[0]
        expect:
          - path: command[1]
            equals: /opt/qinglong/node_modules/@qinglong/cluster-admin/dist/model-provider-credential/modelProviderCredentialManagementCli.js
          - {path: securityContext.readOnlyRootFilesystem, equals: true}
          - {path: securityContext.allowPrivilegeEscalation, equals: false}
          - {path: "securityContext.capabilities.drop[0]", equals: ALL}

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_AUTHORITIES_NOT_SEPARATE
    match: {file: *deployment}
    expect:
      - message: The TLS pair, the identity keys and the database's CA each need a Secret of their own
        path: >-
          spec.template.spec.volumes
          | [named(@, 'management-tls'), named(@, 'management-identity'), named(@, 'postgres-ai-credential-manager-ca')]
          | [*].secret.secretName
        distinct: true

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_TEST_AUTHORITY_INVALID
    message: The manager sees the public allowlist, and no provider's secret
    match: {file: *deployment}
    expect:
      - path: named(spec.template.spec.volumes, 'provider-credential-test-allowlist')
        expect:
          - {path: configMap.name, equals: ql3-provider-credential-test-allowlist}
          - {path: secret, absent: true}
      - each: spec.template.spec.volumes
        expect: [{path: name, not_matches: provider-(secret|credential-test-material)}]
      - each: spec.template.spec.containers[0].env
        optional: true
        expect: [{path: name, not_matches: CREDENTIAL_TEST_SECRET_ROOT|PROVIDER_TOKEN|API_KEY}]

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_ALLOWLIST_INVALID
    message: The example allowlist spends nothing and retries nothing
    match:
      file: "**/provider-credential-management/config.example.yaml"
      kind: ConfigMap
      name: ql3-provider-credential-test-allowlist
    expect:
      - path: data."allowlist.json"
        contains_text: [qinglong/model-provider-credential-test-allowlist@v1, '"maxCostMicrousd":0', '"retryLimit":0']

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_NETWORK_INVALID
    message: Only labelled clients get in, and there is one way out
    match: {file: *network_policy}
    expect:
      - {path: spec.ingress, length: 1}
      - {path: "spec.ingress[0].ports[0].port", equals: 8446}
      - path: spec.ingress[0].from[0].podSelector.matchLabels."qinglong.io/provider-credential-management-client"
        equals: "true"
      - {path: spec.egress, length: 1}

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_PROVIDER_EGRESS_INVALID
    message: That way out is DNS, and no address range
    match: {file: *network_policy}
    expect:
      - {each: "spec.egress[0].ports", optional: true, expect: [{path: port, equals: 53}]}
      - {path: to_string(spec.egress), not_matches: ipBlock}

  # The CloudNativePG overlay

  - code: &database QL3_PROVIDER_CREDENTIAL_MANAGEMENT_CNPG_AUTHORITY_INVALID
    message: The overlay logs in to the writer, as the manager's role
    match: {file: "**/cloudnative-pg/deployment-patch.yaml"}
    expect:
      - path: "[?path && ends_with(path, '/env')] | [0].value"
        expect:
          - path: named(@, 'QL3_POSTGRES_AI_CREDENTIAL_MANAGER_USER').valueFrom.secretKeyRef.name
            equals: ql3-postgres-ai-credential-manager-auth
          - path: named(@, 'QL3_POSTGRES_AI_CREDENTIAL_MANAGER_PASSWORD').valueFrom.secretKeyRef.name
            equals: ql3-postgres-ai-credential-manager-auth
          - path: named(@, 'QL3_POSTGRES_AI_CREDENTIAL_MANAGER_HOST').value
            equals: ql3-postgres-rw.qinglong3-system.svc
  - code: *database
    message: The overlay opens the way to the database's pods
    match: {file: "**/cloudnative-pg/network-policy-patch.yaml"}
    expect:
      - {path: 'spec.egress[1].to[0].podSelector.matchLabels."cnpg.io/cluster"', equals: ql3-postgres}
      - {path: "spec.egress[1].ports[0].port", equals: 5432}

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_IMAGE_PIN_INVALID
    message: Images stay on the placeholder digest, so that nothing runs until a release is pinned
    match:
      file:
        - "**/provider-credential-management/cloudnative-pg/kustomization.yaml"
        - "**/provider-credential-management-client/kustomization.yaml"
    expect:
      - {path: "images[0].digest", matches: '^sha256:0{64}\Z'}

  # The client

  - code: &client_job QL3_PROVIDER_CREDENTIAL_MANAGEMENT_CLIENT_JOB_INVALID
    message: The client runs once, briefly, when someone asks, and has no token
    match: {file: *job, kind: Job}
    expect:
      - {path: 'metadata.labels."qinglong.io/execution-model"', equals: caller-driven}
      - {path: spec.backoffLimit, equals: 0}
      - {path: spec.activeDeadlineSeconds, equals: 120}
      - {path: spec.template.spec, expect: [*no_token, {path: restartPolicy, equals: Never}]}
  - code: *client_job
    match: {file: "**/provider-credential-management-client/base/service-account.yaml"}
    expect: [*no_token]

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_CLIENT_TLS_INVALID
    message: The client keeps its inputs private, and speaks verified TLS 1.3 alone
    match: {file: *job}
    expect:
      - path: spec.template.spec.containers[0].args[0]
        contains_text: [umask 077, chmod 600, modelProviderCredentialManagementClientCli.js]
      - path: spec.template.spec.initContainers[0].args[0]
        contains_text: ["minVersion: 'TLSv1.3'", "maxVersion: 'TLSv1.3'", "rejectUnauthorized: true"]

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_CLIENT_NETWORK_INVALID
    message: Nothing reaches the client, and it reaches DNS and the manager
    match: {file: "**/provider-credential-management-client/base/network-policy.yaml"}
    expect:
      - {path: spec.ingress, length: 0}
      - {path: spec.egress, length: 2}
      - {path: "spec.egress[1].ports[0].port", equals: 8446}
      - {path: 'spec.egress[1].to[0].podSelector.matchLabels."app.kubernetes.io/name"', equals: *manager}

  - code: &client_authority QL3_PROVIDER_CREDENTIAL_MANAGEMENT_CLIENT_AUTHORITY_INVALID
    message: The request, the assertion and the certificate each have their own Secret
    match: {file: *job}
    expect:
      - path: spec.template.spec.volumes
        expect:
          - {path: "named(@, 'request').secret.secretName", equals: ql3-provider-credential-management-request}
          - {path: "named(@, 'assertion').secret.secretName", equals: ql3-provider-credential-management-assertion}
          - path: named(@, 'client-identity').secret.secretName
            equals: ql3-provider-credential-management-client-identity
  - code: *client_authority
    message: The client's example is immutable, and holds nothing like a provider's key, not even in a comment
    match: {file: "**/provider-credential-management-client/config.example.yaml", text: true}
    expect:
      - {path: "@", contains_text: "immutable: true"}
      - {path: "@", not_matches: 'sk-[a-z0-9]|bearer\s+[a-z0-9]|api[_-]?key', ignore_case: true}

  # Neither is installed by default

  - code: QL3_PROVIDER_CREDENTIAL_MANAGEMENT_DEFAULT_ENABLED
    message: Credential management is something to opt in to
    match: {file: "**/operations/kustomization.yaml"}
    expect:
      - {each: resources, optional: true, expect: [{path: to_string(@), not_matches: provider-credential-management}]}
