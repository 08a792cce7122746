---
# yaml-language-server: $schema=../../schemas/policy.json
version: 1
description: >-
  Judges what QingLong 3 would really deploy, and so sees what a look at single files cannot. Set `root` to a QingLong
  checkout, and `kustomize` to provider-credential-management/base, provider-credential-management/cloudnative-pg and
  provider-credential-management-client, all under deploy/kubernetes/ql3-cluster/operations.

paths:
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management/config.example.yaml
  - deploy/kubernetes/ql3-cluster/operations/provider-credential-management-client/config.example.yaml

rules:
  - code: CONTAINER_NOT_LOCKED_DOWN
    message: Every container is locked down, not just the first
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - {path: securityContext.privileged, optional: true, equals: false}
          - {path: securityContext.allowPrivilegeEscalation, equals: false}
          - {path: securityContext.readOnlyRootFilesystem, equals: true}
          - {path: securityContext.capabilities.drop, contains: ALL}

  - code: POOL_WIDENED
    message: The database pool stays at two, after every patch
    match: {kind: Deployment, name: ql3-provider-credential-management, source: kustomize}
    expect:
      - path: named($pod.spec.containers[0].env, 'QL3_POSTGRES_AI_CREDENTIAL_MANAGER_POOL_MAX').value
        equals: "2"

  - code: EGRESS_OPEN
    message: Each way out names its pods and its ports, since a rule without them allows all
    match: {kind: NetworkPolicy}
    expect:
      - each: spec.egress
        expect:
          - {path: ports, min_length: 1}
          - {each: ports, expect: [{path: port, one_of: [53, 5432, 8446]}]}
          - {path: to, min_length: 1}
          - {each: to, expect: [{path: podSelector.matchLabels, min_length: 1}]}

  - code: EXAMPLE_MUTABLE
    message: Each of the client's inputs is immutable
    match: {file: "**/provider-credential-management-client/config.example.yaml"}
    expect:
      - {path: immutable, equals: true}

  - code: ALLOWLIST_SPENDS
    message: No provider in the allowlist may spend or retry
    match: {kind: ConfigMap, name: ql3-provider-credential-test-allowlist}
    expect:
      - each: from_json(data."allowlist.json").providers
        expect:
          - {path: maxCostMicrousd, equals: 0}
          - {path: retryLimit, equals: 0}

  - code: SERVICE_DANGLING
    message: The Service leads to the manager
    match: {kind: Service}
    expect:
      - related: {selected: pod}
        expect: [{path: metadata.name, equals: ql3-provider-credential-management}]
