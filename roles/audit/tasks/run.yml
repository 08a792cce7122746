---
- name: Audit
  keelson.cluster.manifest_audit:
    # Generated from the module's documentation by `make format`.
    root: "{{ audit_root | default(omit) }}"
    chdir: "{{ audit_base | default(omit) }}"
    paths: "{{ audit_paths | default(omit) }}"
    discover: "{{ audit_discover | default(omit) }}"
    exclude: "{{ audit_exclude | default(omit) }}"
    kustomize: "{{ audit_kustomize | default(omit) }}"
    helm: "{{ audit_helm | default(omit) }}"
    kubernetes_version: "{{ audit_kubernetes_version | default(omit) }}"
    api_versions: "{{ audit_api_versions | default(omit) }}"
    kustomize_options: "{{ audit_kustomize_options | default(omit) }}"
    crds: "{{ audit_crds | default(omit) }}"
    crds_from_cluster: "{{ audit_crds_from_cluster | default(omit) }}"
    definitions: "{{ audit_definitions | default(omit) }}"
    live: "{{ audit_live | default(omit) }}"
    packs: "{{ audit_packs | default(omit) }}"
    policies: "{{ audit_policies | default(omit) }}"
    rules: "{{ audit_rules | default(omit) }}"
    waivers: "{{ audit_waivers | default(omit) }}"
    workloads: "{{ audit_workloads | default(omit) }}"
    makers: "{{ audit_makers | default(omit) }}"
    baseline: "{{ audit_baseline | default(omit) }}"
    write_baseline: "{{ audit_write_baseline | default(omit) }}"
    default_namespace: "{{ audit_default_namespace | default(omit) }}"
    fail_on: "{{ audit_fail_on | default(omit) }}"
    max_findings: "{{ audit_max_findings | default(omit) }}"
    reports: "{{ audit_reports | default(omit) }}"
    cluster: "{{ inventory_hostname }}"
    clusters: "{{ ansible_play_hosts_all }}"
  register: audit_result
  failed_when: audit_result.compatible is undefined  # A failure here would bury the findings under their own JSON.
