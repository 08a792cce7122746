"""Reads the options of an audit."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.document import at
from ..core.errors import KeelsonError
from ..manifests.documents import Document
from ..manifests.reading import read_file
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
        synced_files = list(_matches(given.get("synced_files", ()), base))
        own_files = filter(None, (*given.get("policies", ()), params["baseline"], *reports.values(), *synced_files))
        return cls(
            base=base,
            sources=Sources.parse(params, environ, root, [base / path for path in own_files]),
            packs=given.get("packs", ()),
            policies=given.get("policies", ()),
            inline_policy={key: given.get(key, []) for key in ("rules", "waivers", "workloads", "makers")},
            default_namespace=params["default_namespace"],
            synced=_synced_entries(params, synced_files),
            baseline=base / params["baseline"] if params["baseline"] else None,
            write_baseline=params["write_baseline"],
            reports=reports,
            cluster=given.get("cluster", ""),
            clusters=given.get("clusters", ()),
            fail_on=params["fail_on"],
            max_findings=max(0, params["max_findings"]),
        )


def _synced_entries(params: Mapping[str, Any], files: Sequence[Path]) -> list[Mapping[str, Any]]:
    entries = [*(params["synced_secrets"] or ()), *(entry for path in files for entry in _entries_in(path))]
    return [{"namespace": params["synced_namespace"], **_without_nulls(entry)} for entry in entries]


def _matches(patterns: Sequence[str], base: Path) -> Iterator[Path]:
    for pattern in patterns:
        yield from map(Path, glob.glob(str(Path(glob.escape(str(base)), pattern)), recursive=True))  # noqa: PTH207


def _entries_in(path: Path) -> Iterator[Mapping[str, Any]]:
    """The sync says what is wrong with its files. Here a broken one declares nothing, so its Secrets are missing."""
    for document in read_file(path, path.name)[1]:
        entries = at(document.value, "secrets") if isinstance(document, Document) else None
        if isinstance(entries, list):
            yield from (entry for entry in entries if isinstance(entry, dict))


def _without_nulls(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}
