"""Renders kustomize folders and Helm charts with the real programs."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.cleanup import scratch_folder
from ..core.errors import KeelsonError
from ..core.programs import run_program
from ..core.text import listed, quoted
from .dependencies import copy_with_local_dependencies, lacks_dependencies, remote_repositories, repositories_in_config
from .documents import as_yaml
from .parameters import Parameter, parameter_flags

_SECONDS = 120
# Their errors can quote whole Secrets and values, so only these parts are passed on.
_PLACE = re.compile(r"[\w./-]+\.(?:ya?ml|tpl|json)\b(?::\d+)?")
_CAUSE = re.compile(
    r"no such file or directory|unable to find one of|already registered id|already defined|no matches for Id"
    r"|is not in or below|missing in charts/ directory|Chart.yaml file is missing|nil pointer|parse error"
    r"|must specify --enable-helm|external plugins disabled|is out of sync with the dependencies|could not download"
    r"|execution error|MalformedYAMLError|unknown field|don't meet the specifications|kubeVersion|\bline \d+"
)


@dataclass(frozen=True)
class Capabilities:
    """What a chart can learn of its cluster. Where it is empty, Helm uses its own defaults."""

    kube_version: str = ""
    api_versions: Sequence[str] = ()

    def overridden(self, kube_version: str, api_versions: Sequence[str]) -> Capabilities:
        return Capabilities(kube_version or self.kube_version, api_versions or self.api_versions)

    def flags(self, prefix: str = "") -> list[str]:
        version = [f"--{prefix}kube-version={self.kube_version}"] if self.kube_version else []
        return version + [f"--{prefix}api-versions={api}" for api in self.api_versions]


@dataclass(frozen=True, repr=False)
class Chart:
    path: Path
    release: str = "release-name"
    namespace: str = "default"
    values_files: Sequence[Path] = ()
    values: Mapping[str, Any] | str = field(default_factory=dict)  # Text is YAML, which Helm reads itself.
    flags: Sequence[str] = ()
    parameters: Sequence[Parameter] = ()


def kustomize(folder: Path, flags: Sequence[str] = ()) -> bytes:
    command = ["kubectl", "kustomize"] if _has_only_kubectl() else ["kustomize", "build"]
    with scratch_folder() as scratch:
        return _render([*command, *flags, "."], folder, scratch)


def version_of(program: str) -> str:
    """Returns all that helm or kustomize says of its version."""
    is_kubectl = program == "kustomize" and _has_only_kubectl()
    with scratch_folder() as scratch:
        return _render(
            ["kubectl", "version", "--client"] if is_kubectl else [program, "version"], scratch, scratch
        ).decode()


def _has_only_kubectl() -> bool:
    return bool(shutil.which("kubectl") and not shutil.which("kustomize"))


def helm(chart: Chart) -> bytes:
    """Renders a chart. Inline values go through a pipe, since anyone can read a process's arguments."""
    if not chart.path.exists():  # Otherwise Helm would look for it in a repository.
        raise KeelsonError("There is no such chart. Check the path.")
    files = [f"--values={path.absolute()}" for path in chart.values_files]
    flags = [f"--namespace={chart.namespace}", *files, "--values=-", *chart.flags]
    values = chart.values.encode() if isinstance(chart.values, str) else as_yaml(chart.values)
    with scratch_folder() as scratch:
        path = _with_dependencies(chart.path, scratch)
        flags += parameter_flags(chart.parameters, scratch)
        command = ["helm", "template", *flags, "--", chart.release, f"./{path.name}"]
        return _render(command, path.parent, scratch, values)


def _with_dependencies(chart: Path, scratch: Path) -> Path:
    """Returns the chart with all its dependencies. Missing ones are built in a copy, which leaves the source alone."""
    if not lacks_dependencies(chart):
        return chart
    copy = copy_with_local_dependencies(chart, scratch / "charts")
    flags = _repository_flags(remote_repositories(chart), scratch)
    _render(["helm", "dependency", "build", *flags], copy, scratch)
    return copy


def _repository_flags(urls: Sequence[str], scratch: Path) -> list[str]:
    """Makes the repositories known to Helm, in a copy of the user's own list, which has their logins."""
    config = scratch / "repositories.yaml"
    own = Path(_render(["helm", "env", "HELM_REPOSITORY_CONFIG"], scratch, scratch).decode().strip())
    if own.is_file():
        shutil.copy(own, config)
    flags = [f"--repository-config={config}", f"--repository-cache={scratch / 'cache'}"]
    known = {url.rstrip("/") for url in repositories_in_config(config)}
    for number, url in enumerate(urls):
        if url.rstrip("/") not in known:
            _render(["helm", "repo", "add", *flags, "--", f"keelson-{number}", url], scratch, scratch)
    return flags


def _render(command: Sequence[str], folder: Path, scratch: Path, stdin: bytes = b"") -> bytes:
    """Runs a program whose own temporary files go into `scratch`, since one that is killed leaves them behind."""
    if not folder.is_dir():
        raise KeelsonError("There is no such folder. Check the path.")
    environ = {**os.environ, "TMPDIR": str(scratch)}
    finished = run_program(command, folder=folder, seconds=_SECONDS, stdin=stdin, environ=environ)
    if not finished.succeeded:
        places = {"/".join(place.split("/")[-2:]) for place in _PLACE.findall(finished.stderr)}
        hints = listed({*_CAUSE.findall(finished.stderr), *places, *_authors_words(finished.stderr, folder)}, 6)
        raise KeelsonError(
            f"`{command[0]} {command[1]}` failed{f' ({hints})' if hints else ''}. "
            "Run it by hand for its full message, which could quote a secret."
        )
    return finished.stdout


def _authors_words(stderr: str, folder: Path) -> list[str]:
    """Returns the message of a chart's `required` or `fail`, if a template has those very words and so no value."""
    found = re.search(r"execution error at \(([^/()]+)/[^()]*\): (.{1,300})", stderr)
    if not found:
        return []
    templates = (path for path in folder.glob("*/templates/**/*") if path.is_file())
    words = found[2].strip()
    return [quoted(words, 300)] if any(words.encode() in path.read_bytes() for path in templates) else []
