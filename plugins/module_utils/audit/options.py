"""Reads the options of an audit."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from .inputs.sources import Sources


@dataclass(frozen=True, repr=False)
class AuditOptions:
    base: Path  # Policies, the baseline and the reports are found from here, and the inputs from their root.
    sources: Sources
    packs: Sequence[str]
    policies: Sequence[str]
    inline_policy: Mapping[str, Any]
    default_namespace: str
    synced: Sequence[Mapping[str, Any]]
    baseline: Path | None
    write_baseline: bool
    reports: Mapping[str, Path]
    cluster: str
    clusters: Sequence[str]
    fail_on: str
    max_findings: int

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> AuditOptions:
        base = Path(params["chdir"] or ".").absolute()
        root = Path(os.path.normpath(base / params["root"]))
        if not root.is_dir():
            raise KeelsonError(f"`root` is {root}, which is no folder. Correct it.")
        if params["write_baseline"] and not params["baseline"]:
            raise KeelsonError("`write_baseline` needs `baseline`, which names the file.")
        given = _without_nulls(params)
        reports = {name: base / path for name, path in given.get("reports", {}).items() if path}
        own_files = filter(None, (*given.get("policies", ()), params["baseline"], *reports.values()))
        return cls(
            base=base,
            sources=Sources.parse(params, environ, root, [base / path for path in own_files]),
            packs=given.get("packs", ()),
            policies=given.get("policies", ()),
            inline_policy={key: given.get(key, []) for key in ("rules", "waivers", "workloads", "makers")},
            default_namespace=params["default_namespace"],
            synced=[{"namespace": params["synced_namespace"], **entry} for entry in given.get("synced_secrets", ())],
            baseline=base / params["baseline"] if params["baseline"] else None,
            write_baseline=params["write_baseline"],
            reports=reports,
            cluster=given.get("cluster", ""),
            clusters=given.get("clusters", ()),
            fail_on=params["fail_on"],
            max_findings=max(0, params["max_findings"]),
        )


def _without_nulls(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}
