"""Writes a run's page and its metrics. Neither costs the other."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import PUBLIC, explain_os_errors, locked, write_atomically
from ...core.paths import is_content


def save(variable: str, name: str, render: Callable[[str], str]) -> Path:
    """`render` gets the file's old text."""
    if is_content(name):
        raise KeelsonError(f"{variable} takes a path, and this looks like a file's text. Name the file.")
    path = Path(name).expanduser().absolute()
    with locked(path.parent), explain_os_errors("read", path):
        old = path.read_text(errors="replace") if path.is_file() else ""
        write_atomically(path, render(old).encode(errors="replace"), PUBLIC)
    return path
