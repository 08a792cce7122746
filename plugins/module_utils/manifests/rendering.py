"""Renders kustomize folders and Helm charts with the real programs."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.programs import run_program
from ..core.text import listed

_SECONDS = 120
# Their errors can quote whole Secrets and values, so only these parts are passed on.
_PLACE = re.compile(r"[\w./-]+\.(?:ya?ml|tpl|json)\b(?::\d+)?")
_CAUSE = re.compile(
    r"no such file or directory|unable to find one of|already registered id|already defined|no matches for Id"
    r"|is not in or below|missing in charts/ directory|Chart.yaml file is missing|nil pointer|parse error"
    r"|execution error|MalformedYAMLError|unknown field|don't meet the specifications|kubeVersion|\bline \d+"
)


@dataclass(frozen=True, repr=False)
class Chart:
    path: Path
    release: str = "release-name"
    namespace: str = "default"
    values_files: Sequence[Path] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    flags: Sequence[str] = ()


def kustomize(folder: Path) -> bytes:
    command = (
        ["kustomize", "build"] if shutil.which("kustomize") or not shutil.which("kubectl") else ["kubectl", "kustomize"]
    )
    return _render([*command, "."], folder)


def helm(chart: Chart) -> bytes:
    """Renders a chart. Inline values go through a pipe, since anyone can read a process's arguments."""
    files = [f"--values={path.absolute()}" for path in chart.values_files]
    flags = [f"--namespace={chart.namespace}", *files, "--values=-", *chart.flags]
    command = ["helm", "template", *flags, "--", chart.release, f"./{chart.path.name}"]
    if not chart.path.exists():  # Otherwise Helm would look for it in a repository.
        raise KeelsonError("There is no such chart. Check the path.")
    return _render(command, chart.path.parent, json.dumps(chart.values).encode())


def _render(command: Sequence[str], folder: Path, stdin: bytes = b"") -> bytes:
    if not folder.is_dir():
        raise KeelsonError("There is no such folder. Check the path.")
    finished = run_program(command, folder=folder, seconds=_SECONDS, stdin=stdin)
    if not finished.succeeded:
        places = {"/".join(place.split("/")[-2:]) for place in _PLACE.findall(finished.stderr)}
        hints = listed({*_CAUSE.findall(finished.stderr), *places}, 6)
        raise KeelsonError(
            f"`{command[0]} {command[1]}` failed{f' ({hints})' if hints else ''}. "
            "Run it by hand for its full message, which could quote a secret."
        )
    return finished.stdout
