"""Contracts, observations, baselines and receipts as files."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import PUBLIC, locked, write_atomically
from ..manifests.documents import Problem
from ..manifests.reading import read_file


def load_document(path: Path) -> Any:
    text, read = read_file(path, str(path))
    for item in read:
        if isinstance(item, Problem):
            raise KeelsonError(f"{path}{f':{item.line}' if item.line else ''} {item.message}.")
    if len(read) != 1 or isinstance(read[0], Problem):
        raise KeelsonError(f"{path} must hold one JSON or YAML document, and has {len(read)}.")
    if path.suffix.lower() in (".yaml", ".yml"):
        return read[0].value
    try:
        # JSON comes first, since it keeps 86400.0 as it is, and recorded digests depend on that.
        return json.loads(text or "", parse_constant=int)
    except ValueError:
        raise KeelsonError(f"{path} is not JSON. If it is YAML, name it .yml.") from None


def save_documents(documents: Sequence[tuple[Path, object]]) -> None:
    for path, document in documents:
        with locked(path.parent):
            write_atomically(path, (json.dumps(document, indent=2) + "\n").encode(), PUBLIC)
