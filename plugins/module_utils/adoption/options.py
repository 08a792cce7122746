"""Declares the options of the adoption modules, and turns them into records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from ..core.document import Node
from ..kube.options import KUBERNETES_OPTIONS
from .contract import DAY

SOURCE_OPTIONS: dict[str, dict[str, Any]] = {
    **KUBERNETES_OPTIONS,
    "argocd_kubeconfig": {"type": "path"},
    "argocd_kubeconfig_content": {"type": "str", "no_log": True},
    "argocd_context": {"type": "str"},
    "repository": {"type": "path"},
    "repositories": {"type": "dict"},
    "chdir": {"type": "path"},
}
DRAFT_OPTIONS: dict[str, dict[str, Any]] = {
    **SOURCE_OPTIONS,
    "argocd_namespace": {"type": "str", "default": "argocd"},
    "application_namespace": {"type": "str"},
    "controller_workload": {"type": "str", "default": "argocd-application-controller"},
    "minimum_proving_seconds": {"type": "int", "default": DAY},
    "allow": {"type": "list", "elements": "str"},
    "accept_unknown": {"type": "list", "elements": "str"},
    "dest": {"type": "path"},
}
PROOF_OPTIONS: dict[str, dict[str, Any]] = {
    **SOURCE_OPTIONS,
    "contract": {"type": "dict"},
    "contract_file": {"type": "path"},
    "folder": {"type": "path"},
    "observation_file": {"type": "path"},
    "at": {"type": "str"},
    "baseline_file": {"type": "path"},
    "take_baseline": {"type": "bool", "default": False},
    "save_receipt": {"type": "path"},
    "save_observation": {"type": "path"},
    "signing_key": {"type": "str", "no_log": True},
    "fail_unverified": {"type": "bool", "default": True},
    "cluster_request": {"type": "dict"},
}
PROOF_CONSTRAINTS: dict[str, Any] = {
    "required_one_of": [("contract", "contract_file", "folder", "cluster_request")],
    "mutually_exclusive": [
        ("contract", "contract_file", "folder"),
        ("observation_file", "baseline_file", "folder"),
        ("folder", "save_receipt"),
        ("folder", "save_observation"),
    ],
    "required_by": {"at": "observation_file"},
    "required_if": [("take_baseline", True, ("baseline_file",))],
}


@dataclass(frozen=True, repr=False)
class Connections:
    """Both are options as `kube.connect` takes them. `argocd` is None if Argo CD runs on the workload's cluster."""

    workload: Mapping[str, Any]
    argocd: Mapping[str, Any] | None

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Connections:
        argocd = {key: params[f"argocd_{key}"] for key in ("kubeconfig", "kubeconfig_content", "context")}
        if argocd["context"] and not (argocd["kubeconfig"] or argocd["kubeconfig_content"]):
            argocd.update(kubeconfig=params["kubeconfig"], kubeconfig_content=params["kubeconfig_content"])
        return cls({key: params[key] for key in KUBERNETES_OPTIONS}, argocd if any(argocd.values()) else None)


@dataclass(frozen=True, repr=False)
class ProofOptions:
    contract: Mapping[str, Any] | None = None
    contract_file: Path | None = None
    folder: Path | None = None
    observation_file: Path | None = None
    replayed_at: datetime | None = None
    baseline_file: Path | None = None
    take_baseline: bool = False
    save_receipt: Path | None = None
    save_observation: Path | None = None
    signing_key: str | None = None
    fail_unverified: bool = True
    clones: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> ProofOptions:
        return cls(
            contract=params["contract"],
            contract_file=_path(params, "contract_file"),
            folder=_path(params, "folder"),
            observation_file=_path(params, "observation_file"),
            replayed_at=None if params["at"] is None else Node(params["at"], ("`at`",)).time(),
            baseline_file=_path(params, "baseline_file"),
            take_baseline=params["take_baseline"],
            save_receipt=_path(params, "save_receipt"),
            save_observation=_path(params, "save_observation"),
            signing_key=params["signing_key"],
            fail_unverified=params["fail_unverified"],
            clones=_clones(params),
        )

    @property
    def written_paths(self) -> list[Path]:
        paths = [self.baseline_file] if self.take_baseline else [self.save_receipt, self.save_observation, self.folder]
        return [path for path in paths if path]


@dataclass(frozen=True)
class DraftOptions:
    """Says where Argo CD is, and what a drafted contract demands."""

    argocd_namespace: str
    application_namespace: str
    controller_workload: str
    clones: Mapping[str, str]
    health_url: str | None
    proving_seconds: int
    allow: Sequence[str]
    accept_unknown: Sequence[str]
    dest: Path | None  # This is a file for one draft, and a folder for a survey.

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> DraftOptions:
        return cls(
            argocd_namespace=params["argocd_namespace"],
            application_namespace=params["application_namespace"] or params["argocd_namespace"],
            controller_workload=params["controller_workload"],
            clones=_clones(params),
            health_url=params.get("health_url"),
            proving_seconds=params["minimum_proving_seconds"],
            allow=params["allow"] or (),
            accept_unknown=params["accept_unknown"] or (),
            dest=_path(params, "dest"),
        )


@dataclass(frozen=True, repr=False)
class SurveyOptions:
    draft: DraftOptions
    application: str | None
    destination_namespace: str | None
    destination: str | None
    exclude: Sequence[str]
    health_urls: Mapping[str, str]
    signing_key: str | None
    fail_unsafe: bool

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> SurveyOptions:
        return cls(
            draft=DraftOptions.of(params),
            application=params["application"],
            destination_namespace=params["destination_namespace"],
            destination=params["destination"],
            exclude=params["exclude"] or (),
            health_urls=params["health_urls"] or {},
            signing_key=params["signing_key"],
            fail_unsafe=params["fail_unsafe"],
        )


def _path(params: Mapping[str, Any], name: str) -> Path | None:
    return Path(params["chdir"] or ".", params[name]).absolute() if params[name] else None


def _clones(params: Mapping[str, Any]) -> dict[str, str]:
    """Returns the local clone for each URL, and under `*` the one for all others."""
    clones = {**({"*": params["repository"]} if params["repository"] else {}), **(params["repositories"] or {})}
    return {
        url: str(Path(params["chdir"] or ".", Path(str(path)).expanduser()).absolute()) for url, path in clones.items()
    }
