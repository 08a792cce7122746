---
# yaml-language-server: $schema=../../schemas/policy.json
version: 1
rules:
  - code: SHOP_NOT_AVAILABLE
    fix: Run two replicas, with a budget that keeps one.
    match: {kind: Deployment, name: web}
    expect:
      - {path: spec.replicas, at_least: 2}
      - related: {kind: PodDisruptionBudget, selects: pod}
        expect: [{path: spec.minAvailable, equals: 1}]

  - code: MEMORY_TOO_HIGH
    severity: warning
    fix: Stay within 512Mi, or ask the platform team.
    match: {workload: true}
    expect:
      - each: $containers
        expect: [{path: resources.limits.memory, quantity_at_most: 512Mi}]

waivers:
  - code: NETWORK_POLICY_MISSING
    namespace: shop
    reason: The example cluster has no network plugin.
