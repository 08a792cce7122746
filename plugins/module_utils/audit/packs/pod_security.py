"""Defines the Pod Security Standards, as Kubernetes 1.25 to 1.37 enforce them."""

import re

REPLACED_IN_RESTRICTED = ("PSS_HOST_PATH_VOLUMES", "PSS_CAPABILITIES", "PSS_SECCOMP_PROFILE", "PSS_PROC_MOUNT")


def for_version(policy: str, kubernetes_version: str) -> str:
    """Drops each line that is marked `# since` a later version, with all that is indented below it."""
    minor = int(kubernetes_version.partition(".")[2])
    marked = re.compile(r"^( *)\S.*# since 1\.(\d+)\n(?:\1 .*\n)*", re.MULTILINE)
    return marked.sub(lambda block: block[0] if int(block[2]) <= minor else "", policy)


BASELINE = r"""
version: 1
rules:
  - code: PSS_POD_MALFORMED
    fix: Give the workload a pod with at least one container.
    match: {workload: true}
    expect:
      - {path: $pod.spec.containers, min_length: 1}
      - {each: $containers, expect: [{path: "@", type: mapping}]}

  - code: PSS_WINDOWS_HOST_PROCESS
    fix: Remove windowsOptions.hostProcess.
    match: {workload: true}
    expect:
      - path: $pod.spec
        expect: &no_host_process
          - {path: securityContext.windowsOptions.hostProcess, optional: true, equals: false}
      - {each: $containers, expect: *no_host_process}

  - code: PSS_HOST_NAMESPACES
    fix: Remove hostNetwork, hostPID and hostIPC.
    match: {workload: true}
    expect:
      - {path: $pod.spec.hostNetwork, optional: true, equals: false}
      - {path: $pod.spec.hostPID, optional: true, equals: false}
      - {path: $pod.spec.hostIPC, optional: true, equals: false}

  - code: PSS_PRIVILEGED
    fix: Remove privileged, and add only the capabilities that it needs.
    match: {workload: true}
    expect:
      - {each: $containers, expect: [{path: securityContext.privileged, optional: true, equals: false}]}

  - code: PSS_CAPABILITIES
    fix: Add only capabilities of the default set, in capitals and with no CAP_ prefix.
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - each: securityContext.capabilities.add
            optional: true
            expect:
              - path: "@"
                message: a capability outside the default set is added
                one_of: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, NET_BIND_SERVICE, SETFCAP,
                         SETGID, SETPCAP, SETUID, SYS_CHROOT]

  - code: PSS_HOST_PATH_VOLUMES
    fix: Use a persistentVolumeClaim, configMap or emptyDir.
    match: {workload: true}
    expect:
      - {each: $pod.spec.volumes, optional: true, expect: [{path: hostPath, unset: true}]}

  - code: PSS_HOST_PORTS
    fix: Remove hostPort and hostNetwork, and expose the port with a Service.
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - each: ports
            optional: true
            expect:
              - {path: hostPort, optional: true, equals: 0}
              - when: [{path: $pod.spec.hostNetwork, equals: true}, {path: hostPort, optional: true, equals: 0}]
                expect:
                  - {path: containerPort, optional: true, equals: 0, message: hostNetwork makes this port a host port}

  - code: PSS_HOST_PROBES_AND_HOST_LIFECYCLE  # since 1.34
    fix: Remove host from the probe or hook, so that it goes to the pod.
    match: {workload: true}
    expect:
      - each: $containers
        expect:
          - path: livenessProbe
            optional: true
            expect: &no_host
              - {path: httpGet.host, optional: true, equals: ""}
              - {path: tcpSocket.host, optional: true, equals: ""}
          - {path: readinessProbe, optional: true, expect: *no_host}
          - {path: startupProbe, optional: true, expect: *no_host}
          - {path: lifecycle.postStart, optional: true, expect: *no_host}
          - {path: lifecycle.preStop, optional: true, expect: *no_host}

  - code: PSS_APP_ARMOR_PROFILE
    fix: Use the runtime's default profile, or a Localhost one.
    match: {workload: true}
    expect:
      - path: $pod.spec
        expect: &app_armor
          - path: securityContext.appArmorProfile
            optional: true
            expect: [{path: type, one_of: [RuntimeDefault, Localhost]}]
      - {each: $containers, expect: *app_armor}
      - path: $pod.metadata.annotations
        optional: true
        expect:
          - each: entries(@)
            where: [{path: key, matches: ^container\.apparmor\.security\.beta\.kubernetes\.io/}]
            expect:
              - path: value
                optional: true
                matches: ^(\Z|runtime/default\Z|localhost/)
                message: an AppArmor annotation is neither runtime/default nor localhost/NAME

  - code: PSS_SE_LINUX_OPTIONS
    fix: Remove the SELinux user and role, and use a container type.
    match: {workload: true}
    expect:
      - path: $pod.spec
        expect: &se_linux
          - path: securityContext.seLinuxOptions
            optional: true
            expect:
              - path: type
                optional: true
                one_of:
                  - ""
                  - container_t
                  - container_init_t
                  - container_kvm_t
                  - container_engine_t  # since 1.31
              - {path: user, optional: true, equals: ""}
              - {path: role, optional: true, equals: ""}
      - {each: $containers, expect: *se_linux}

  - code: PSS_PROC_MOUNT
    fix: Remove procMount.
    match:
      workload: true
      where: [{path: $pod.spec.hostUsers, optional: true, not_equals: false}]  # since 1.35
    expect:
      - {each: $containers, expect: [{path: securityContext.procMount, optional: true, equals: Default}]}

  - code: PSS_SECCOMP_PROFILE
    fix: Set seccompProfile.type to RuntimeDefault.
    match: {workload: true}
    expect:
      - path: $pod.spec
        expect: &seccomp
          - path: securityContext.seccompProfile
            optional: true
            expect: [{path: type, one_of: [RuntimeDefault, Localhost]}]
      - {each: $containers, expect: *seccomp}

  - code: PSS_SYSCTLS
    fix: Remove the sysctl, or set it on the node.
    match: {workload: true}
    expect:
      - each: $pod.spec.securityContext.sysctls
        optional: true
        expect:
          - path: name
            message: a sysctl outside the safe set is used
            one_of:
              - kernel.shm_rmid_forced
              - net.ipv4.ip_local_port_range
              - net.ipv4.ip_local_reserved_ports  # since 1.27
              - net.ipv4.ip_unprivileged_port_start
              - net.ipv4.ping_group_range
              - net.ipv4.tcp_fin_timeout  # since 1.29
              - net.ipv4.tcp_keepalive_intvl  # since 1.29
              - net.ipv4.tcp_keepalive_probes  # since 1.29
              - net.ipv4.tcp_keepalive_time  # since 1.29
              - net.ipv4.tcp_notsent_lowat  # since 1.37
              - net.ipv4.tcp_rmem  # since 1.32
              - net.ipv4.tcp_slow_start_after_idle  # since 1.37
              - net.ipv4.tcp_syncookies
              - net.ipv4.tcp_wmem  # since 1.32
"""

RESTRICTED = r"""
version: 1
anchors:
  - &not_windows {path: $pod.spec.os.name, optional: true, not_equals: windows}
  - &on_the_hosts_users
    workload: true
    where: [{path: $pod.spec.hostUsers, optional: true, not_equals: false}]  # since 1.35
rules:
  - code: PSS_RESTRICTED_VOLUMES
    fix: Mount it through a persistentVolumeClaim.
    match: {workload: true}
    expect:
      - each: $pod.spec.volumes
        optional: true
        expect:
          - each: entries(@)
            where: [{path: value, present: true}]
            expect:
              - path: key
                message: the volume's type is not allowed
                none_of: [awsElasticBlockStore, azureDisk, azureFile, cephfs, cinder, fc, flexVolume, flocker,
                          gcePersistentDisk, gitRepo, glusterfs, hostPath, iscsi, nfs, photonPersistentDisk,
                          portworxVolume, quobyte, rbd, scaleIO, storageos, vsphereVolume]

  - code: PSS_ALLOW_PRIVILEGE_ESCALATION
    fix: Set securityContext.allowPrivilegeEscalation to false on the container.
    match: {workload: true, where: [*not_windows]}
    expect:
      - {each: $containers, expect: [{path: securityContext.allowPrivilegeEscalation, equals: false}]}

  - code: PSS_RUN_AS_NON_ROOT
    fix: Set securityContext.runAsNonRoot to true on the pod, and to false nowhere.
    match: *on_the_hosts_users
    expect:
      - path: $pod.spec
        expect: &not_false [{path: securityContext.runAsNonRoot, optional: true, equals: true}]
      - {each: $containers, expect: *not_false}
      - when: [{path: $pod.spec.securityContext.runAsNonRoot, unset: true}]
        expect: [{each: $containers, expect: [{path: securityContext.runAsNonRoot, present: true}]}]

  - code: PSS_PROC_MOUNT
    fix: Remove procMount.
    match: {workload: true}
    expect:
      - {each: $containers, expect: [{path: securityContext.procMount, optional: true, equals: Default}]}

  - code: PSS_RUN_AS_USER
    fix: Run as a user other than 0.
    match: *on_the_hosts_users
    expect:
      - path: $pod.spec
        expect: &not_root [{path: securityContext.runAsUser, optional: true, more_than: 0}]
      - {each: $containers, expect: *not_root}

  - code: PSS_SECCOMP_PROFILE
    fix: Set securityContext.seccompProfile.type to RuntimeDefault on the pod.
    match: {workload: true, where: [*not_windows]}
    expect:
      - path: $pod.spec
        expect: &seccomp
          - path: securityContext.seccompProfile
            optional: true
            expect: [{path: type, one_of: [RuntimeDefault, Localhost]}]
      - {each: $containers, expect: *seccomp}
      - when: [{path: $pod.spec.securityContext.seccompProfile, unset: true}]
        expect: [{each: $containers, expect: [{path: securityContext.seccompProfile, present: true}]}]

  - code: PSS_CAPABILITIES
    fix: Drop ALL, and add at most NET_BIND_SERVICE.
    match: {workload: true, where: [*not_windows]}
    expect:
      - each: $containers
        expect:
          - {path: securityContext.capabilities.drop, contains: ALL}
          - each: securityContext.capabilities.add
            optional: true
            expect: [{path: "@", equals: NET_BIND_SERVICE, message: a capability other than NET_BIND_SERVICE is added}]
"""
