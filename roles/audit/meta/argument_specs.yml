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
      audit_exclude:
        description:
          - Files and folders to leave out of O(audit_paths). C(*) stays within a folder, and C(**) does not.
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
      audit_definitions:
        description:
          - Objects, each as a mapping or as YAML text.
        type: list
        elements: raw
      audit_live:
        description:
          - Objects to list from the cluster. Only this option makes the module contact one.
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
