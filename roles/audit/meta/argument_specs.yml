---
argument_specs:
  main:
    short_description: Check manifests, rendered trees and live objects against rules
    description:
      - Calls M(keelson.cluster.manifest_audit), which describes each option in full, prints a line for each finding,
        and registers C(audit_result).
    author: The keelson.cluster maintainers
    options:
      audit_root:
        description: The folder that the inputs are relative to.
        type: path
      audit_paths:
        description: Files, folders and globs.
        type: list
        elements: str
      audit_exclude:
        description: Files and folders to leave out.
        type: list
        elements: str
      audit_kustomize:
        description: Folders to build.
        type: list
        elements: str
      audit_helm:
        description: Charts to render.
        type: list
        elements: dict
      audit_definitions:
        description: Inline objects.
        type: list
        elements: raw
      audit_live:
        description: Objects to list from the cluster.
        type: list
        elements: dict
      audit_packs:
        description: Built-in rules.
        type: list
        elements: str
      audit_policies:
        description: Policy files.
        type: list
        elements: path
      audit_rules:
        description: Inline rules.
        type: list
        elements: dict
      audit_waivers:
        description: Inline waivers.
        type: list
        elements: dict
      audit_workloads:
        description: Custom kinds that make pods.
        type: list
        elements: dict
      audit_default_namespace:
        description: The namespace of objects that name none.
        type: str
      audit_fail_on:
        description: The lowest severity that fails, or V(never).
        type: str
      audit_max_findings:
        description: How many findings to return.
        type: int
      audit_reports:
        description: Files for the full reports.
        type: dict
      audit_base:
        description: The folder that a relative root, policy or report is relative to.
        type: path
