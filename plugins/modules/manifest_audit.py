#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: manifest_audit
short_description: Check manifests, rendered trees and live objects against rules
version_added: 0.1.0
description:
  - Applies built-in packs and your own rules to Kubernetes manifests, which it reads as kubectl does.
  - Input that cannot be read is a finding, and so is a rule that matches nothing. No Secret value is ever shown.
  - It changes no cluster. O(reports) are its output, and are written in check mode too.
  - The rule language is taught in C(docs/audit-rules.md).
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes.read_only
  - keelson.cluster.kubernetes
requirements:
  - jmespath
  - PyYAML with libyaml
  - jsonschema-rs and kubernetes-validate, for the pack V(schema)
  - kustomize or kubectl, to build kustomizations
  - helm, to render charts
options:
  root:
    description: The folder that O(paths), O(kustomize), O(helm) and the findings' files are relative to.
    type: path
    default: .
  chdir:
    description: The folder to start in, for a relative O(root), O(policies) and O(reports).
    type: path
  paths:
    description:
      - Files, folders and globs. A folder gives its C(.yaml), C(.yml) and C(.json) files at any depth.
      - Hidden files and folders are passed over unless they are named.
      - A policy's own C(paths) are added.
    type: list
    elements: str
  discover:
    description:
      - Folders in which to find the charts, the top kustomizations and the plain manifests, and to render each as it
        would be deployed. V(true) stands for the folders among O(paths), or for O(root).
      - Flux's Kustomizations and HelmReleases, and Argo CD's Applications and ApplicationSets, are rendered with their
        own settings. Their charts are fetched.
    type: raw
  offline:
    description: Whether to fetch nothing, and take remote charts from the cache alone.
    type: bool
    default: false
  chart_hosts:
    description: The only hosts to fetch charts and remote bases from, with C(*) as a wildcard. By default, any.
    type: list
    elements: str
  cache_dir:
    description: Where to keep charts and renders. By default C(keelson/audit) in C(XDG_CACHE_HOME) or C(~/.cache).
    type: path
  cache_size:
    description: How many MiB the cache may hold. With V(0) there is none.
    type: int
    default: 500
  exclude:
    description:
      - Files and folders to leave out of O(paths) and O(discover).
      - C(*) stays within a folder, and C(**) does not.
    type: list
    elements: str
  kustomize:
    description: Folders to build.
    type: list
    elements: str
  helm:
    description: Charts to render.
    type: list
    elements: dict
    suboptions:
      chart:
        description: The chart's folder or archive. Missing dependencies are built in a copy.
        type: str
        required: true
      release:
        description: The release's name.
        type: str
        default: release-name
      namespace:
        description: The release's namespace.
        type: str
        default: default
      values_files:
        description: Files of values.
        type: list
        elements: str
      values:
        description: Values, which beat those of the files.
        type: dict
      kube_version:
        description: The Kubernetes version to render for.
        type: str
      api_versions:
        description: More APIs that this chart finds in C(.Capabilities).
        type: list
        elements: str
  kubernetes_version:
    description:
      - The version of Kubernetes whose schemas and removed APIs count, in quotes. By default V(1.34).
      - If it is given, charts are rendered for it too.
    type: str
  api_versions:
    description: More APIs that every chart finds in C(.Capabilities), such as C(monitoring.coreos.com/v1).
    type: list
    elements: str
  kustomize_options:
    description: Options for C(kustomize build), as in Argo CD's C(kustomize.buildOptions). Plugins are never run.
    type: str
  crds:
    description: Files and folders below O(root) with CRDs for the pack V(schema). They are not audited themselves.
    type: list
    elements: str
  crds_from_cluster:
    description: Whether the pack V(schema) also takes the CRDs of the cluster.
    type: bool
    default: false
  definitions:
    description: Objects, each as a mapping or as YAML text.
    type: list
    elements: raw
  live:
    description: Objects to list from the cluster. Only this option and O(crds_from_cluster) contact one.
    type: list
    elements: dict
    suboptions:
      kind:
        description: The kind, such as C(Deployment).
        type: str
        required: true
      api_version:
        description: Needed for all but core kinds and the common built-in ones.
        type: str
      namespace:
        description: By default, all namespaces.
        type: str
      label_selector:
        description: Only the objects that match.
        type: str
  packs:
    description: Built-in rules. V(pss-restricted) includes V(pss-baseline).
    type: list
    elements: str
    choices: [pss-baseline, pss-restricted, best-practices, references, schema]
  policies:
    description: Policy files. They are not relative to O(root).
    type: list
    elements: path
  rules:
    description: Rules, as in a policy.
    type: list
    elements: dict
  waivers:
    description: Waivers, as in a policy.
    type: list
    elements: dict
  workloads:
    description: Custom kinds that make pods, as in a policy.
    type: list
    elements: dict
  makers:
    description: Kinds whose controller makes other objects, as in a policy.
    type: list
    elements: dict
  synced_secrets:
    description: What M(keelson.cluster.kms_secret_sync) writes, which then is not missing.
    type: list
    elements: dict
    suboptions:
      name:
        description: Its name.
        type: str
        required: true
      kind:
        description: Secret or ConfigMap.
        type: str
        default: Secret
      namespace:
        description: Its namespace. Defaults to O(synced_namespace).
        type: str
      namespace_selector:
        description: With any selector, it counts as present in every namespace.
        type: str
  synced_files:
    description: That module's C(files), whose entries count too. They are not relative to O(root).
    type: list
    elements: path
  synced_namespace:
    description: That module's C(namespace).
    type: str
  baseline:
    description: A file of known findings, which do not fail the task. It is not relative to O(root).
    type: path
  write_baseline:
    description: Whether to write the current findings to O(baseline).
    type: bool
    default: false
  cluster:
    description: This cluster's name. If several clusters write the same O(reports) or O(baseline), those are merged.
    type: str
  clusters:
    description: The names of all those clusters. The role sets both.
    type: list
    elements: str
  default_namespace:
    description: The namespace of objects that name none.
    type: str
    default: default
  fail_on:
    description: The lowest severity that fails the task.
    type: str
    choices: [error, warning, info, never]
    default: error
  max_findings:
    description: How many findings to return. The reports have them all.
    type: int
    default: 200
  reports:
    description: Files to write the full reports to.
    type: dict
    suboptions:
      json:
        description: A file for JSON.
        type: path
      sarif:
        description: A file for SARIF 2.1.0.
        type: path
      junit:
        description: A file for JUnit XML.
        type: path
"""

EXAMPLES = r"""
- name: Gate a folder on Pod Security and on references between objects
  keelson.cluster.manifest_audit:
    root: "{{ project }}"
    paths: [manifests]
    packs: [pss-restricted, references]
    reports:
      sarif: "{{ output }}/audit.sarif"

- name: Check the live Services with a rule of your own
  keelson.cluster.manifest_audit:
    live:
      - {kind: Service, namespace: default}
    rules:
      - code: SERVICE_EXPOSED
        match: {kind: Service}
        expect:
          - {path: spec.type, equals: ClusterIP}
"""

RETURN = r"""
compatible:
  description: Whether no error or warning is left after waivers, whatever O(fail_on) is.
  returned: unless an option or a policy is invalid
  type: bool
counts:
  description:
    - The C(files), C(objects) and C(rules); the objects that no rule judged, as C(unmatched); the findings of each
      severity; and the C(waived) ones. With O(baseline), also the C(known) and the C(fixed) ones.
    - The CEL rules of the CRDs in use, which are not run, as C(cel_rules_not_run) if there are any.
  returned: with RV(compatible)
  type: dict
  sample: {files: 3, objects: 7, rules: 15, unmatched: 2, error: 1, warning: 0, info: 0, waived: 1}
findings:
  description: The findings that are neither waived nor known, by severity, file and line.
  returned: with RV(compatible)
  type: list
  elements: dict
  contains:
    code:
      description: The rule's code.
      type: str
    severity:
      description: One of C(error), C(warning) and C(info).
      type: str
    message:
      description: What is wrong.
      type: str
    fix:
      description: What to do, if the rule says.
      type: str
    kind:
      description: The object's kind, or an empty string.
      type: str
    namespace:
      description: Its namespace.
      type: str
    name:
      description: Its name.
      type: str
    container:
      description: The container, if the finding is within one.
      type: str
    file:
      description: Its file, or the source, patch or template that it was rendered from. Empty for a live object.
      type: str
    line:
      description: The line in that file. Null where it cannot be known.
      type: int
    path:
      description: Where in the object it is.
      type: str
findings_omitted:
  description: How many were left out of RV(findings).
  returned: with RV(compatible)
  type: int
not_judged:
  description: The first 200 objects that deploy something which the audit did not see, each with its C(reason).
  returned: with RV(compatible)
  type: list
  elements: dict
fixed:
  description: The first 200 entries of O(baseline) that match no finding any more.
  returned: with RV(compatible)
  type: list
  elements: dict
lines:
  description: A summary, and the findings grouped by code, for people to read.
  returned: with RV(compatible)
  type: list
  elements: str
unresolved:
  description: Paths in your rules that may be missing without failing, and that no object had. Each could be a typo.
  returned: with RV(compatible)
  type: list
  elements: str
"""

from ..module_utils.audit.options import AuditOptions
from ..module_utils.audit.packs.catalogue import PACKS
from ..module_utils.audit.run import run_audit
from ..module_utils.core.outcomes import Answer
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module

CHART = {
    "chart": {"type": "str", "required": True},
    "release": {"type": "str", "default": "release-name"},
    "namespace": {"type": "str", "default": "default"},
    "values_files": {"type": "list", "elements": "str"},
    "values": {"type": "dict"},
    "kube_version": {"type": "str"},
    "api_versions": {"type": "list", "elements": "str"},
}
QUERY = {
    "kind": {"type": "str", "required": True},
    "api_version": {"type": "str"},
    "namespace": {"type": "str"},
    "label_selector": {"type": "str"},
}
OPTIONS = {
    **KUBERNETES_OPTIONS,
    "root": {"type": "path", "default": "."},
    "chdir": {"type": "path"},
    "paths": {"type": "list", "elements": "str"},
    "discover": {"type": "raw"},
    "offline": {"type": "bool", "default": False},
    "chart_hosts": {"type": "list", "elements": "str"},
    "cache_dir": {"type": "path"},
    "cache_size": {"type": "int", "default": 500},
    "exclude": {"type": "list", "elements": "str"},
    "kubernetes_version": {"type": "str"},
    "api_versions": {"type": "list", "elements": "str"},
    "kustomize_options": {"type": "str"},
    "crds": {"type": "list", "elements": "str"},
    "crds_from_cluster": {"type": "bool", "default": False},
    "kustomize": {"type": "list", "elements": "str"},
    "helm": {"type": "list", "elements": "dict", "options": CHART},
    "definitions": {"type": "list", "elements": "raw"},
    "live": {"type": "list", "elements": "dict", "options": QUERY},
    "packs": {"type": "list", "elements": "str", "choices": list(PACKS)},
    "policies": {"type": "list", "elements": "path"},
    "rules": {"type": "list", "elements": "dict"},
    "waivers": {"type": "list", "elements": "dict"},
    "workloads": {"type": "list", "elements": "dict"},
    "makers": {"type": "list", "elements": "dict"},
    "synced_secrets": {
        "type": "list",
        "elements": "dict",
        "no_log": False,
        "options": {
            "name": {"type": "str", "required": True},
            "kind": {"type": "str", "default": "Secret"},
            "namespace": {"type": "str"},
            "namespace_selector": {"type": "str"},
        },
    },
    "synced_files": {"type": "list", "elements": "path"},
    "synced_namespace": {"type": "str"},
    "baseline": {"type": "path"},
    "write_baseline": {"type": "bool", "default": False},
    "cluster": {"type": "str"},
    "clusters": {"type": "list", "elements": "str"},
    "default_namespace": {"type": "str", "default": "default"},
    "fail_on": {"type": "str", "choices": ["error", "warning", "info", "never"], "default": "error"},
    "max_findings": {"type": "int", "default": 200},
    "reports": {"type": "dict", "options": {name: {"type": "path"} for name in ("json", "sarif", "junit")}},
}


def run(task: Task) -> Answer:
    return run_audit(AuditOptions.parse(task.params, task.environ), check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, libraries=("jmespath", "yaml"))


if __name__ == "__main__":
    main()
