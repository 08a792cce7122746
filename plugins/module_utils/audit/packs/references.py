"""Checks between objects."""

REFERENCES = r"""
version: 1
rules:
  - code: SERVICE_SELECTS_NOTHING
    fix: Match the labels of a pod template in its namespace, or declare the kind that makes them in `workloads`.
    match:
      kind: Service
      group: ""
      where: [{path: spec.selector, min_length: 1}, {path: spec.type, optional: true, not_equals: ExternalName}]
    expect:
      - related: {selected: pod}

  - code: INGRESS_BACKEND_MISSING
    fix: Name a Service of its namespace, and one of that Service's ports.
    match: {kind: Ingress, group: networking.k8s.io}
    expect:
      - each: "[spec.defaultBackend.service, spec.rules[].http.paths[].backend.service][]"
        optional: true
        as: backend
        # The AWS load balancer controller names an action of its own this way.
        where: [{path: port.name, optional: true, not_equals: use-annotation}]
        expect:
          - related: &service {kind: Service, group: "", name: {from: name}}
          - when: [{related: *service}]
            expect:
              - related: *service
                message: the Service has no such port
                where:
                  - any_of:
                      - {path: madeBy, present: true}
                      - {path: spec.type, equals: ExternalName}
                      - - {path: $backend.port.number, present: true}
                        - {path: "spec.ports[].port", contains: {from: $backend.port.number}}
                      - - {path: $backend.port.name, present: true}
                        - {path: "spec.ports[].name", contains: {from: $backend.port.name}}

  - code: AUTOSCALER_TARGET_MISSING
    fix: Name a workload of its namespace in scaleTargetRef.
    match: {kind: HorizontalPodAutoscaler}
    expect:
      - related: &target {kind: {from: spec.scaleTargetRef.kind}, name: {from: spec.scaleTargetRef.name}}

  - code: AUTOSCALED_REPLICAS_SET
    severity: warning
    fix: Remove spec.replicas, or each apply undoes the autoscaler's count.
    match: {kind: HorizontalPodAutoscaler, source: [paths, kustomize, helm, definitions]}
    expect:
      - {related: *target, optional: true, expect: [{path: spec.replicas, unset: true}]}

  - code: DISRUPTION_BUDGET_MISSING
    severity: info
    fix: Add a PodDisruptionBudget, so that a drain leaves some replicas running.
    match: {workload: true, where: [{path: spec.replicas, at_least: 2}, {path: metadata.ownerReferences, unset: true}]}
    expect:
      - related: {kind: PodDisruptionBudget, selects: pod}

  - code: DISRUPTION_BUDGET_SELECTS_NOTHING
    severity: warning
    fix: Match the labels of a pod template in its namespace.
    match: {kind: PodDisruptionBudget}
    expect:
      - related: {selected: pod}

  - code: DISRUPTION_BUDGET_BLOCKS_EVICTION
    severity: warning
    fix: Let at least one pod go, or no node that runs one can be drained.
    match: {kind: PodDisruptionBudget}
    expect:
      - {path: spec.maxUnavailable, optional: true, none_of: [0, 0%]}
      - {path: spec.minAvailable, optional: true, none_of: [100%]}
  - code: NETWORK_POLICY_MISSING
    severity: info
    fix: Add a NetworkPolicy that selects its pods.
    match: {workload: true, where: [{path: $pod.spec.hostNetwork, optional: true, equals: false}]}
    expect:
      - related: {kind: NetworkPolicy, group: networking.k8s.io, selects: pod}

  - code: NETWORK_POLICY_SELECTS_NOTHING
    severity: warning
    fix: Match the labels of a pod template in its namespace.
    match: {kind: NetworkPolicy, group: networking.k8s.io, where: [{path: spec.podSelector, min_length: 1}]}
    expect:
      - related: {selected: pod}

  - code: SERVICE_ACCOUNT_MISSING
    fix: Add the ServiceAccount to its namespace.
    match: {workload: true}
    expect:
      - when: [{path: $pod.spec.serviceAccountName, none_of: ["", default]}]
        expect: [{related: {kind: ServiceAccount, name: {from: $pod.spec.serviceAccountName}}}]
      - when:
          - {path: $pod.spec.serviceAccountName, optional: true, equals: ""}
          - {path: $pod.spec.serviceAccount, none_of: ["", default]}
        expect: [{related: {kind: ServiceAccount, name: {from: $pod.spec.serviceAccount}}}]

  - code: CONFIG_MAP_MISSING
    fix: Add the ConfigMap or its key, or mark the reference optional.
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - each: "[env[].valueFrom.configMapKeyRef, envFrom[].configMapRef][]"
            optional: true
            as: reference
            where: [{path: optional, optional: true, equals: false}, {path: name, not_equals: kube-root-ca.crt}]
            expect:
              - related: &config_map {kind: ConfigMap, name: {from: name}}
              - when: [{path: key, present: true}, {related: *config_map}]
                expect:
                  - related: *config_map
                    message: the ConfigMap has no such key
                    where: [{any_of: [{path: data, has_key: {from: $reference.key}}, {path: madeBy, present: true}]}]
  - code: CONFIG_MAP_MISSING
    severity: info  # Jobs and sidecars often make what a volume mounts.
    fix: Add the ConfigMap, or mark the volume optional.
    match: {workload: true}
    expect:
      - each: "[$pod.spec.volumes[].configMap, $pod.spec.volumes[].projected.sources[].configMap][]"
        optional: true
        where: [{path: optional, optional: true, equals: false}, {path: name, not_equals: kube-root-ca.crt}]
        expect: [{related: *config_map}]

  - code: SECRET_KEY_MISSING
    fix: Add the key to the Secret, or mark the reference optional.
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - each: env[].valueFrom.secretKeyRef
            optional: true
            as: reference
            where:
              - {path: optional, optional: true, equals: false}
              - related: &secret {kind: Secret, name: {from: name}}
                # An empty one is a placeholder that something else fills.
                where: [{any_of: [{path: data, min_length: 1}, {path: stringData, min_length: 1}]}]
            expect:
              - related: *secret
                message: the Secret has no such key
                where:
                  - any_of:
                      - {path: data, has_key: {from: $reference.key}}
                      - {path: stringData, has_key: {from: $reference.key}}

  - code: SECRET_MISSING
    severity: warning
    fix: Add the Secret or what makes it. If a controller makes it, declare that in `makers`.
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - each: "[env[].valueFrom.secretKeyRef, envFrom[].secretRef][]"
            optional: true
            where: &needed [{path: optional, optional: true, equals: false}]
            expect: &is_made
              - message: the Secret is not here, nor is anything that makes it
                any_of:
                  - related: {kind: Secret, name: {from: &name "not_null(name, secretName)"}}
                  # A job that is allowed to create Secrets, and to read this one, makes it.
                  - related: {kind: Role, by: "rules[].resourceNames[]", name: {from: *name}}
                    where:
                      - some: rules
                        expect: [{path: resources, contains: secrets}, {path: verbs, contains: create}]
  - code: SECRET_MISSING
    severity: info
    fix: Add the Secret or what makes it, or mark the volume optional.
    match: {workload: true}
    expect:
      - each: "[$pod.spec.volumes[].secret, $pod.spec.volumes[].projected.sources[].secret][]"
        optional: true
        where: *needed
        expect: *is_made
  - code: SERVICE_MONITOR_SELECTS_NOTHING
    severity: warning
    fix: Match the labels of a Service in its namespace, or in those of its namespaceSelector.
    match: {kind: ServiceMonitor}
    expect:
      - when: [{path: spec.namespaceSelector.any, equals: true}]
        expect: [{related: {kind: Service, selected: object, namespaces: any}}]
      - when:
          - {path: spec.namespaceSelector.any, optional: true, equals: false}
          # The cluster's own Services are in no one's manifests.
          - {each: spec.namespaceSelector.matchNames, optional: true, expect: [{path: "@", not_equals: kube-system}]}
          - {path: spec.selector.matchLabels.provider, optional: true, not_equals: kubernetes}
        expect:
          - related: {kind: Service, selected: object, namespaces: {from: spec.namespaceSelector.matchNames}}
"""
