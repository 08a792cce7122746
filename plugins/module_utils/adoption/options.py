"""Declares the options of the adoption modules, which the proof's action plugin checks too."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..kube.options import KUBERNETES_OPTIONS

SOURCE_OPTIONS: dict[str, dict[str, Any]] = {
    **KUBERNETES_OPTIONS,
    "argocd_kubeconfig": {"type": "path"},
    "argocd_kubeconfig_content": {"type": "str", "no_log": True},
    "argocd_context": {"type": "str"},
    "repository": {"type": "path"},
    "repositories": {"type": "dict"},
    "chdir": {"type": "path"},
}
PROOF_OPTIONS: dict[str, dict[str, Any]] = {
    **SOURCE_OPTIONS,
    "contract": {"type": "dict"},
    "contract_file": {"type": "path"},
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
    "required_one_of": [("contract", "contract_file", "cluster_request")],
    "mutually_exclusive": [("contract", "contract_file"), ("observation_file", "baseline_file")],
    "required_by": {"at": "observation_file"},
    "required_if": [("take_baseline", True, ("baseline_file",))],
}


def path_in(params: Mapping[str, Any], name: str) -> Path:
    return Path(params["chdir"] or ".", params[name]).absolute()


def repositories_in(params: Mapping[str, Any]) -> dict[str, str]:
    clones = {**({"*": params["repository"]} if params["repository"] else {}), **(params["repositories"] or {})}
    return {
        url: str(Path(params["chdir"] or ".", Path(str(path)).expanduser()).absolute()) for url, path in clones.items()
    }
