---
# The same rules as audit.rego.
version: 1
anchors:
  - &deployment {kind: Deployment}
rules:
  - {code: TEAM, match: *deployment, expect: [{path: metadata.labels.team, present: true}]}
  - {code: NAMESPACE, match: {}, expect: [{path: metadata.namespace, not_equals: default}]}
  - {code: REPLICAS, match: *deployment, expect: [{path: spec.replicas, at_least: 2}]}
  - {code: HOST_NETWORK, match: *deployment, expect: [{path: $pod.spec.hostNetwork, optional: true, equals: false}]}
  - {code: NON_ROOT, match: *deployment, expect: [{path: $pod.spec.securityContext.runAsNonRoot, equals: true}]}
  - code: TAG
    match: *deployment
    expect: [{each: $containers, expect: [{path: image, not_matches: ":latest$"}]}]
  - code: PASSWORD
    match: *deployment
    expect: [{each: $containers, expect: [{each: env, expect: [{path: name, not_matches: PASSWORD}]}]}]
  - code: MEMORY
    match: *deployment
    expect: [{each: $containers, expect: [{path: resources.limits.memory, quantity_at_most: 1Gi}]}]
  - code: PROBE
    match: *deployment
    expect: [{each: $containers, expect: [{path: readinessProbe, present: true}]}]
  - code: PRIVILEGED
    match: *deployment
    expect: [{each: $containers, expect: [{path: securityContext.privileged, optional: true, equals: false}]}]
  - code: ESCALATION
    match: *deployment
    expect: [{each: $containers, expect: [{path: securityContext.allowPrivilegeEscalation, equals: false}]}]
  - code: READ_ONLY
    match: *deployment
    expect: [{each: $containers, expect: [{path: securityContext.readOnlyRootFilesystem, equals: true}]}]
  - code: DROP
    match: *deployment
    expect: [{each: $containers, expect: [{path: securityContext.capabilities.drop, contains: ALL}]}]
  - {code: NODE_PORT, match: {kind: Service}, expect: [{path: spec.type, optional: true, not_equals: NodePort}]}
  - {code: DANGLING, match: {kind: Service}, expect: [{related: {selected: pod}}]}
