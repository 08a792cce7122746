"""Writes the files that several clusters of one run may all name, so that none overwrites another's findings."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from ..core.files import PUBLIC, locked, write_atomically
from .baseline import Baseline, format_baseline
from .options import AuditOptions
from .reports import REPORT_FORMATS, Audit

Part = TypeVar("Part")
_PARTS_VERSION = 1


def write_reports(audit: Audit, options: AuditOptions) -> None:
    for name, path in options.reports.items():
        with locked(path.parent):
            audits = _parts(path, options, audit, Audit.dump, Audit.load)
            write_atomically(path, REPORT_FORMATS[name](audits).encode(), PUBLIC)


def write_baseline(path: Path, baseline: Baseline, options: AuditOptions) -> bool:
    """Returns whether the file changed."""
    merged: Baseline = Counter()
    with locked(path.parent):
        for rows in _parts(path, options, list(baseline.items()), list, list).values():
            merged |= Counter({tuple(entry): count for entry, count in rows})
        content = format_baseline(merged).encode()
        is_changed = not path.is_file() or path.read_bytes() != content
        write_atomically(path, content, PUBLIC)
    return is_changed


def _parts(
    path: Path, options: AuditOptions, own: Part, dump: Callable[[Part], Any], load: Callable[[Any], Part]
) -> Mapping[str, Part]:
    """Keeps this cluster's part in a hidden folder, and returns that of each cluster of the run that has one."""
    if options.cluster not in options.clusters or len(options.clusters) == 1:
        return {options.cluster: own}
    folder = path.with_name(f".{path.name}.parts")
    files = {name: folder / f"{quote(name, safe='')}.v{_PARTS_VERSION}.json" for name in options.clusters}
    write_atomically(files[options.cluster], json.dumps(dump(own)).encode(), PUBLIC)
    return {name: load(json.loads(file.read_bytes())) for name, file in files.items() if file.exists()}
