"""Fetches a pinned source into a scratch folder. No work tree is ever read."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.programs import run_program
from ..contract import ApplicationSource

_SECONDS = 300
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def fetch_source(source: ApplicationSource, folder: Path, repositories: Mapping[str, str]) -> Path:
    """Returns the root of the commit or chart. The programs' errors are withheld: a URL can hold a password."""
    folder.mkdir()
    origin = repositories.get(source.repo_url) or repositories.get("*") or source.repo_url
    root = _pull_chart(source, folder) if source.chart else _check_out(source, origin, folder)
    for path in root.rglob("*"):
        if path.is_symlink() and not path.resolve().is_relative_to(root.resolve()):
            raise KeelsonError(f"{path.relative_to(root)} links out of its repository, which Argo CD refuses too.")
    return root


def run_git(arguments: Sequence[str], folder: Path) -> str | None:
    """Returns git's output, or None if it fails."""
    environ = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    environ.update(GIT_TERMINAL_PROMPT="0", GIT_LFS_SKIP_SMUDGE="1")
    finished = run_program(["git", *arguments], folder=folder, seconds=_SECONDS, environ=environ)
    return finished.stdout.decode(errors="replace") if finished.succeeded else None


def _check_out(source: ApplicationSource, origin: str, folder: Path) -> Path:
    # A checkout and not an archive, which would apply export-ignore and export-subst as Argo CD does not.
    for arguments in (
        ["init", "--template=", *(["--object-format=sha256"] if len(source.revision) == 64 else [])],
        ["fetch", "--depth=1", "--", origin, source.revision],
        ["-c", "core.autocrlf=false", "-c", "core.hooksPath=/dev/null", "checkout", "--detach", source.revision],
    ):
        if run_git(arguments, folder) is None:
            raise KeelsonError(
                f"git cannot fetch the commit {source.revision}. Check that it exists and that git can log in, "
                "or give a clone that has it in `repository`."
            )
    return folder


def _pull_chart(source: ApplicationSource, folder: Path) -> Path:
    if source.repo_url.startswith(("http://", "https://")):
        chart = [f"--repo={source.repo_url}", source.chart]
    else:
        chart = [f"oci://{source.repo_url.removeprefix('oci://')}/{source.chart}"]
    command = ["helm", "pull", "--untar", f"--version={source.revision}", *chart]
    if not run_program(command, folder=folder, seconds=_SECONDS).succeeded:
        raise KeelsonError(f"helm cannot pull {source.chart} {source.revision}. Check the repository and its login.")
    return folder / source.chart
