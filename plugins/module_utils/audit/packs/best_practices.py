"""Defines the checks that most manifest linters share."""

BEST_PRACTICES = r"""
version: 1
anchors:
  - &warning {severity: warning, match: {workload: true}}
  - &long_running {workload: true, where: [{path: kind, none_of: [Job, CronJob, Pod, PodTemplate]}]}
  - &rbac rbac.authorization.k8s.io
rules:
  - <<: *warning
    code: PRIVILEGED_CONTAINER
    fix: Remove privileged, and add only the capabilities that it needs.
    expect:
      - {each: $containers, expect: [{path: securityContext.privileged, optional: true, equals: false}]}

  - <<: *warning
    code: PRIVILEGE_ESCALATION
    fix: Set securityContext.allowPrivilegeEscalation to false.
    expect:
      - {each: $containers, expect: [{path: securityContext.allowPrivilegeEscalation, equals: false}]}

  - <<: *warning
    code: RUNS_AS_ROOT
    fix: Set runAsNonRoot to true, or runAsUser above 0, on the pod or the container.
    expect:
      - each: $containers
        expect:
          - message: nothing keeps it from running as root
            any_of:
              - {path: securityContext.runAsUser, more_than: 0}
              - - {path: securityContext.runAsUser, unset: true}
                - any_of:
                    - {path: $pod.spec.securityContext.runAsUser, more_than: 0}
                    - - {path: $pod.spec.securityContext.runAsUser, unset: true}
                      - path: not_null(securityContext.runAsNonRoot, $pod.spec.securityContext.runAsNonRoot)
                        equals: true

  - <<: *warning
    code: WRITABLE_ROOT_FILESYSTEM
    fix: Set securityContext.readOnlyRootFilesystem to true, and mount an emptyDir where it writes.
    expect:
      - {each: $containers, expect: [{path: securityContext.readOnlyRootFilesystem, equals: true}]}

  - <<: *warning
    code: EXCESS_CAPABILITIES
    fix: Drop ALL, and add back only harmless ones.
    expect:
      - each: $containers
        expect:
          - some: securityContext.capabilities.drop
            expect: [{path: "@", one_of: [ALL, all]}]
            message: it does not drop ALL capabilities
          - each: securityContext.capabilities.add
            optional: true
            expect:
              - path: "@"
                not_matches: ^(CAP_)?(ALL|BPF|DAC_READ_SEARCH|NET_ADMIN|NET_RAW|SYS_(ADMIN|MODULE|PTRACE|RAWIO))$
                ignore_case: true
                message: it adds a capability that can break out of the container

  - <<: *warning
    code: HOST_ACCESS
    fix: Remove the host's namespaces, paths and ports.
    expect:
      - {path: $pod.spec.hostNetwork, optional: true, equals: false}
      - {path: $pod.spec.hostPID, optional: true, equals: false}
      - {path: $pod.spec.hostIPC, optional: true, equals: false}
      - {each: $pod.spec.volumes, optional: true, expect: [{path: hostPath, unset: true}]}
      - each: $containers
        expect: [{each: ports, optional: true, expect: [{path: hostPort, optional: true, equals: 0}]}]

  - <<: *warning
    code: RESOURCES_UNSET
    fix: Set requests and limits for cpu and memory.
    expect:
      - each: &running "[$pod.spec.containers, $pod.spec.initContainers[?restartPolicy == 'Always']][]"
        optional: true
        expect:
          # A request defaults to its limit. The pod, or a LimitRange of its namespace, can set either.
          - any_of:
              - {path: resources.requests.cpu, present: true}
              - {path: resources.limits.cpu, present: true}
              - {path: "not_null($pod.spec.resources.requests.cpu, $pod.spec.resources.limits.cpu)", present: true}
              - related: &range {kind: LimitRange, by: "spec.limits[].type", name: Container}
                where:
                  - {some: spec.limits, expect: [{path: "not_null(defaultRequest.cpu, default.cpu)", present: true}]}
            message: resources.requests.cpu must be set, but is missing
          - any_of:
              - {path: resources.limits.memory, present: true}
              - {path: $pod.spec.resources.limits.memory, present: true}
              - {related: *range, where: [{some: spec.limits, expect: [{path: default.memory, present: true}]}]}
            message: resources.limits.memory must be set, but is missing
  - <<: *warning
    code: CPU_LIMIT_UNSET
    severity: info
    fix: Set resources.limits.cpu, unless throttling would hurt more.
    expect:
      - each: *running
        optional: true
        expect:
          - any_of:
              - {path: resources.limits.cpu, present: true}
              - {path: $pod.spec.resources.limits.cpu, present: true}
              - {related: *range, where: [{some: spec.limits, expect: [{path: default.cpu, present: true}]}]}
            message: resources.limits.cpu must be set, but is missing
  - <<: *warning
    code: QUANTITY_INVALID
    severity: error
    fix: Write a quantity such as 500m, 1G or 1Gi.
    expect:
      - each: $containers
        expect:
          - path: resources.requests
            optional: true
            expect: &amounts
              - {path: cpu, optional: true, type: quantity}
              - {path: memory, optional: true, type: quantity}
              - {path: '"ephemeral-storage"', optional: true, type: quantity}
          - {path: resources.limits, optional: true, expect: *amounts}

  - <<: *warning
    code: IMAGE_UNPINNED
    fix: Name a version or a digest.
    expect:
      - each: $containers
        expect:
          - {path: image, matches: "@sha256:|:(?!latest$)[^:/]+$", message: "the image has no tag, or the tag latest"}

  - <<: *warning
    code: PULL_POLICY_STALE
    severity: info
    fix: Pin a version or a digest, or set imagePullPolicy to Always, so that every node runs the same image.
    expect:
      - each: $containers
        where: [{path: image, not_matches: '@sha256:|:[^:/]*\d[^:/]*$'}]  # A tag with a digit is taken for a version.
        expect:
          - any_of:
              - {path: imagePullPolicy, equals: Always}
              - [{path: imagePullPolicy, unset: true}, {path: image, not_matches: ":(?!latest$)[^:/]+$"}]
            message: a node may keep an older image under this tag

  - <<: *warning
    code: PROBES_MISSING
    fix: Add a readinessProbe and a livenessProbe.
    match: *long_running
    expect:
      - each: $pod.spec.containers
        expect: [{path: readinessProbe, present: true}, {path: livenessProbe, present: true}]

  - <<: *warning
    code: SINGLE_REPLICA
    fix: Run two or more replicas, or add a HorizontalPodAutoscaler.
    match: {kind: Deployment, group: apps, where: [{path: spec.replicas, optional: true, not_equals: 0}]}
    expect:
      - message: it runs one replica
        any_of:
          - {path: spec.replicas, at_least: 2}
          - related: {kind: HorizontalPodAutoscaler, by: spec.scaleTargetRef.name, name: {from: metadata.name}}

  - <<: *warning
    code: REPLICAS_NOT_SPREAD
    fix: Add topologySpreadConstraints or a podAntiAffinity.
    match: {workload: true, where: [{path: spec.replicas, at_least: 2}]}
    expect:
      - message: its replicas may all land on one node
        any_of:
          - {path: $pod.spec.topologySpreadConstraints, min_length: 1}
          - {path: $pod.spec.affinity.podAntiAffinity, min_length: 1}

  - <<: *warning
    code: RBAC_WILDCARD
    fix: List the groups, resources and verbs that are needed.
    match: {kind: [Role, ClusterRole], group: *rbac}
    expect:
      - each: rules
        optional: true
        expect:
          - {path: apiGroups, optional: true, not_contains: "*"}
          - {path: resources, optional: true, not_contains: "*"}
          - {path: nonResourceURLs, optional: true, not_contains: "*"}
          - {path: verbs, not_contains: "*"}

  - <<: *warning
    code: RBAC_CLUSTER_ADMIN
    fix: Bind a role with only the rights that are needed.
    match: {kind: [RoleBinding, ClusterRoleBinding], group: *rbac}
    expect:
      - {path: roleRef.name, not_equals: cluster-admin, message: it binds cluster-admin}

  - <<: *warning
    code: SECRET_IN_ENV
    fix: Move the value to a Secret, and use valueFrom.secretKeyRef.
    expect:
      - each: $containers
        expect:
          - each: env
            optional: true
            where:
              - path: name
                matches: (PASS(WORD|WD|PHRASE)|(^|_)PASS|_PWD|SECRET|TOKEN|API_?KEY|(PRIVATE|ACCESS|SECRET)_?KEY)$
                ignore_case: true
            expect:
              - path: value
                optional: true
                matches: (?i)^(\$\(\w+\)|yes|no|true|false|on|off|0|1)?$
                message: a variable that is named like a secret has a literal value
          - each: env
            optional: true
            where: [{path: value, type: string}]
            expect:
              - path: value
                not_matches: '://[^/:@\s]*:(?!\$[({])[^/@\s]+@'
                message: a variable has a URL with a password

  - <<: *warning
    code: ENV_REPEATED
    fix: Keep one entry of each name; the last one wins.
    expect:
      - each: $containers
        expect:
          - path: env
            optional: true
            expect: [{path: "[].name", distinct: true, message: env repeats a name}]

  - <<: *warning
    code: SELECTOR_MISMATCH
    severity: error
    fix: Give the pod template the labels that spec.selector asks for.
    match: {kind: [Deployment, StatefulSet, DaemonSet, ReplicaSet], group: apps}
    expect:
      - related: {selected: pod}
        where:
          - {path: metadata.name, equals: {from: $object.metadata.name}}
          - {path: kind, equals: {from: $object.kind}}
        message: its selector is missing, or does not match its own pod template

  - <<: *warning
    code: NODE_PORT_SERVICE
    fix: Use a ClusterIP behind an Ingress, or a LoadBalancer.
    match: {kind: Service, group: ""}
    expect:
      - {path: spec.type, optional: true, not_equals: NodePort, message: it opens a port on every node}
"""
