"""Keeps the failures of this run on the controller, until a later task can publish them. Private."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from ansible import constants

_MAX_CHARACTERS = 2000


def note_failure(host: str, message: str) -> None:
    _folder().mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=_folder(), delete=False) as file:
        json.dump([host, message[:_MAX_CHARACTERS]], file)


def noted_failures() -> dict[str, str]:
    return dict(sorted(json.loads(file.read_text()) for file in _folder().glob("*")))


def _folder() -> Path:
    """Ansible removes this run's temporary folder when it ends."""
    return Path(constants.DEFAULT_LOCAL_TMP, "keelson-failures")  # type: ignore[attr-defined]
