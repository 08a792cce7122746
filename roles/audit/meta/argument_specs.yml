---
# Generated from the module's documentation by `make format`.
argument_specs:
  main:
    short_description: Check manifests, rendered trees and live objects against rules
    description:
      - Calls M(keelson.cluster.manifest_audit), prints a line for each finding, and registers C(audit_result).
    author: The keelson.cluster maintainers
    options:
      audit_root:
        description:
          - The folder that O(audit_paths), O(audit_kustomize), O(audit_helm) and the findings' files are relative
            to.
        type: path
        default: .
      audit_base:
        description:
          - The folder to start in, for a relative O(audit_root), O(audit_policies) and O(audit_reports).
        type: path
      audit_paths:
        description:
          - Files, folders and globs. A folder gives its C(.yaml), C(.yml) and C(.json) files at any depth.
          - Hidden files and folders are passed over unless they are named.
          - A policy's own C(paths) are added.
        type: list
        elements: str
      audit_discover:
        description:
          - Folders in which to find the charts, the top kustomizations and the plain manifests, and to render each
            as it would be deployed. V(true) stands for the folders among O(audit_paths), or for O(audit_root).
          - Flux's Kustomizations and HelmReleases, and Argo CD's Applications and ApplicationSets, are rendered
            with their own settings. Their charts are fetched.
        type: raw
      audit_offline:
        description:
          - Whether to fetch nothing, and take remote charts from the cache alone.
        type: bool
        default: false
      audit_chart_hosts:
        description:
          - The only hosts to fetch charts and remote bases from, with C(*) as a wildcard. By default, any.
        type: list
        elements: str
      audit_cache_dir:
        description:
          - Where to keep charts and renders. By default C(keelson/audit) in C(XDG_CACHE_HOME) or C(~/.cache).
        type: path
      audit_cache_size:
        description:
          - How many MiB the cache may hold. With V(0) there is none.
        type: int
        default: 500
      audit_exclude:
        description:
          - Files and folders to leave out of O(audit_paths) and O(audit_discover).
          - C(*) stays within a folder, and C(**) does not.
        type: list
        elements: str
      audit_kustomize:
        description:
          - Folders to build.
        type: list
        elements: str
      audit_helm:
        description:
          - Charts to render.
          - M(keelson.cluster.manifest_audit) describes its fields.
        type: list
        elements: dict
      audit_kubernetes_version:
        description:
          - The version of Kubernetes whose schemas and removed APIs count, in quotes. By default V(1.34).
          - If it is given, charts are rendered for it too.
        type: str
      audit_api_versions:
        description:
          - More APIs that every chart finds in C(.Capabilities), such as C(monitoring.coreos.com/v1).
        type: list
        elements: str
      audit_kustomize_options:
        description:
          - Options for C(kustomize build), as in Argo CD's C(kustomize.buildOptions). Plugins are never run.
        type: str
      audit_crds:
        description:
          - Files and folders below O(audit_root) with CRDs for the pack V(schema). They are not audited themselves.
        type: list
        elements: str
      audit_crds_from_cluster:
        description:
          - Whether the pack V(schema) also takes the CRDs of the cluster.
        type: bool
        default: false
      audit_definitions:
        description:
          - Objects, each as a mapping or as YAML text.
        type: list
        elements: raw
      audit_live:
        description:
          - Objects to list from the cluster. Only this option and O(audit_crds_from_cluster) contact one.
          - M(keelson.cluster.manifest_audit) describes its fields.
        type: list
        elements: dict
      audit_packs:
        description:
          - Built-in rules. V(pss-restricted) includes V(pss-baseline).
        type: list
        elements: str
        choices:
          - pss-baseline
          - pss-restricted
          - best-practices
          - references
          - schema
      audit_policies:
        description:
          - Policy files. They are not relative to O(audit_root).
        type: list
        elements: path
      audit_rules:
        description:
          - Rules, as in a policy.
        type: list
        elements: dict
      audit_waivers:
        description:
          - Waivers, as in a policy.
        type: list
        elements: dict
      audit_workloads:
        description:
          - Custom kinds that make pods, as in a policy.
        type: list
        elements: dict
      audit_makers:
        description:
          - Kinds whose controller makes other objects, as in a policy.
        type: list
        elements: dict
      audit_synced_secrets:
        description:
          - What M(keelson.cluster.kms_secret_sync) writes, which then is not missing.
          - M(keelson.cluster.manifest_audit) describes its fields.
        type: list
        elements: dict
      audit_synced_files:
        description:
          - That module's C(files), whose entries count too. They are not relative to O(audit_root).
        type: list
        elements: path
      audit_synced_namespace:
        description:
          - That module's C(namespace).
        type: str
      audit_baseline:
        description:
          - A file of known findings, which do not fail the task. It is not relative to O(audit_root).
        type: path
      audit_write_baseline:
        description:
          - Whether to write the current findings to O(audit_baseline).
        type: bool
        default: false
      audit_default_namespace:
        description:
          - The namespace of objects that name none.
        type: str
        default: default
      audit_fail_on:
        description:
          - The lowest severity that fails the task.
        type: str
        choices:
          - error
          - warning
          - info
          - never
        default: error
      audit_max_findings:
        description:
          - How many findings to return. The reports have them all.
        type: int
        default: 200
      audit_reports:
        description:
          - Files to write the full reports to.
          - M(keelson.cluster.manifest_audit) describes its fields.
        type: dict
