"""Says what an audit could not judge, and tones down the findings that such a gap may explain."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core.document import at, dig
from ..core.text import listed
from ..manifests.documents import children
from ..manifests.kustomizations import Build, fields_of, kustomization_in
from .deployers.following import is_deployer
from .inputs.documents import Gap, Inputs, is_kustomization
from .inputs.files import name_of
from .model.findings import SEVERITIES, Finding
from .model.joins import Joins
from .model.locating import finding_at
from .model.subjects import Subject, is_encrypted
from .schema.check import is_variable

# A release that was not rendered may well bring the object that one of these misses.
_MISSES = (
    *("SERVICE_SELECTS_NOTHING", "INGRESS_BACKEND_MISSING", "AUTOSCALER_TARGET_MISSING", "SERVICE_ACCOUNT_MISSING"),
    *("CONFIG_MAP_MISSING", "SECRET_MISSING", "DISRUPTION_BUDGET_SELECTS_NOTHING", "NETWORK_POLICY_SELECTS_NOTHING"),
    "SERVICE_MONITOR_SELECTS_NOTHING",
)
# No patch can make these right.
_HOLD_ANYWAY = ("SCHEMA_UNKNOWN_FIELD", "SCHEMA_UNKNOWN_KIND", "API_VERSION_REMOVED")
_LISTING_ONLY = {"apiVersion", "kind", "metadata", "resources", "bases"}
_FEW = 3
_OTHER_DEPLOYERS = {
    "fluxcd.controlplane.io": ("ResourceSet", "FluxInstance"),
    "helm.cattle.io": ("HelmChart", "HelmChartConfig"),
    "fleet.cattle.io": ("GitRepo", "Bundle", "HelmOp"),
    "kappctrl.k14s.io": ("App",),
    "packaging.carvel.dev": ("PackageInstall",),
    "helm.crossplane.io": ("Release",),
    "helm.m.crossplane.io": ("Release",),
    "operators.coreos.com": ("Subscription",),
    "addons.cluster.x-k8s.io": ("HelmChartProxy", "ClusterResourceSet"),
    "config.projectsveltos.io": ("ClusterProfile", "Profile"),
    "gitops.kluctl.io": ("KluctlDeployment",),
    "helm.fluxcd.io": ("HelmRelease",),
}


def gaps_in(inputs: Inputs) -> Iterator[Gap]:
    """Yields what was never followed. The inputs have the gaps of all that was."""
    for subject in inputs.subjects:
        if subject not in inputs.followed and (reason := _reason(subject)):
            yield Gap(subject, reason)


def finding_for(gap: Gap, joins: Joins) -> Finding:
    fix = "Let the audit see it, or accept that with a waiver or the baseline."
    return finding_at(gap.subject, (), joins, Finding(gap.code, "error", gap.reason, fix))


def beside_unseen_releases(findings: Sequence[Finding], gaps: Sequence[Gap], joins: Joins) -> list[Finding]:
    """Tones down what is missed in a namespace that something unseen deploys to."""
    unseen = (gap.subject for gap in gaps if gap.code == "NOT_JUDGED" and is_deployer(gap.subject))
    namespaces = {_target_of(deployer) or joins.namespace_of(deployer) for deployer in unseen}
    doubt = " A release that was not rendered may bring it."
    return [
        finding._replace(severity="info", message=finding.message + doubt)
        if finding.code in _MISSES and finding.namespace in namespaces
        else finding
        for finding in findings
    ]


def _target_of(deployer: Subject) -> str:
    return str(at(deployer.value, "spec.targetNamespace") or at(deployer.value, "spec.destination.namespace") or "")


def without_filled_in_quantities(findings: Sequence[Finding], subjects: Sequence[Subject]) -> list[Finding]:
    """Drops the complaints about a quantity that is a ${VARIABLE}, which Flux replaces."""
    import jmespath

    values = {(subject.render, subject.kind, subject.name): subject.value for subject in subjects}

    def is_filled_in(finding: Finding) -> bool:
        return is_variable(jmespath.search(finding.path, values.get((finding.scope, finding.kind, finding.name))))

    return [one for one in findings if not (one.code == "QUANTITY_INVALID" and one.path and is_filled_in(one))]


def folded_sources(
    findings: Sequence[Finding], inputs: Inputs, root: Path, own_codes: Collection[str]
) -> list[Finding]:
    """Replaces the packs' findings in a kustomization's sources by one, which is as severe as the worst of them."""
    changing = _changing_kustomizations(inputs, root)
    sources = {name_of(path, root.resolve()) for folder in changing for path in Build(folder).files}
    certain = {*own_codes, *_HOLD_ANYWAY}
    kept: list[Finding] = []
    folded: list[Finding] = []
    for finding in findings:
        is_doubtful = finding.file in sources and not finding.rendered_from and finding.code not in certain
        (folded if is_doubtful and finding.is_open else kept).append(finding)
    if len(folded) <= _FEW and len({finding.code for finding in folded}) < 2:  # That is as short as its summary.
        return list(findings)
    return [*kept, _summary(folded, name_of(kustomization_in(changing[0]) or changing[0], root))]


def _changing_kustomizations(inputs: Inputs, root: Path) -> list[Path]:
    """One that only lists resources deploys them as they are written."""
    files = {subject.document.file for subject in inputs.subjects if subject.source == "paths"}
    folders = [(root / file).parent for file in sorted(files) if is_kustomization(file)]
    return [folder for folder in folders if fields_of(folder).keys() - _LISTING_ONLY]


def _summary(findings: Sequence[Finding], file: str) -> Finding:
    codes = listed({finding.code for finding in findings})
    message = (
        "Kustomize changes these files before they are deployed. "
        f"As written they give {len(findings)} findings, which may not hold: {codes}."
    )
    severity = min((finding.severity for finding in findings), key=SEVERITIES.index)
    fix = "Audit what is deployed, with `discover` or `kustomize`."
    return Finding("INPUT_NOT_RENDERED", severity, message, fix, file=file)


def _reason(subject: Subject) -> str | None:
    if "." not in subject.group:
        return "It is encrypted, so its schema was not checked." if subject.kind and is_encrypted(subject) else None
    if is_deployer(subject):
        return "What it deploys was not rendered. `discover` does that."
    if subject.kind in _OTHER_DEPLOYERS.get(subject.group, ()):
        return "It deploys objects in a way that the audit cannot follow."
    if (
        not subject.workload
        and subject.kind != "CustomResourceDefinition"
        and _has_containers(subject.value.get("spec"))
    ):
        return "It seems to make pods. Declare its kind in `workloads`."
    return None


def _has_containers(value: Any) -> bool:
    return dig(value, "containers", "0", "image") is not None or any(
        _has_containers(child) for _key, child in children(value)
    )
