"""Contracts, observations, baselines and receipts as files."""

from __future__ import annotations

import json
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import PUBLIC, explain_os_errors, locked, write_atomically
from ..manifests.documents import Problem
from ..manifests.reading import read_file

# A folder of adoptions has a subfolder for each Application, with these files.
CONTRACT_FILE = "contract.json"
BASELINE_FILE = "baseline.json"
OBSERVATION_FILE = "observation.json"
RECEIPT_FILE = "receipt.json"
_MAX_OWN_BYTES = 128 * 1024 * 1024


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


def load_own_document(path: Path) -> Any:
    """Reads a large file that only we write, which is always JSON."""
    with explain_os_errors("read", path):
        if not stat.S_ISREG(path.stat().st_mode) or path.stat().st_size > _MAX_OWN_BYTES:
            raise KeelsonError(f"{path} must be a regular file of at most {_MAX_OWN_BYTES >> 20} MiB.")
        content = path.read_bytes()
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise KeelsonError(f"{path} is not JSON. Restore it as it was written.") from None


def save_documents(documents: Sequence[tuple[Path, object]]) -> None:
    for path, document in documents:
        with locked(path.parent):
            write_atomically(path, (json.dumps(document, indent=2) + "\n").encode(), PUBLIC)
