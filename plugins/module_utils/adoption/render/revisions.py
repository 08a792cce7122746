"""Finds the commit that a sync would use now. Argo CD resolves a branch anew, whatever its status last said."""

from __future__ import annotations

import re
from pathlib import Path

from ..contract import ApplicationSource
from .checkout import run_git


def current_revision(source: ApplicationSource) -> str | None:
    """Returns None if that cannot be told, as for a range of versions. A local clone may lag, so it is never asked."""
    target = source.target_revision
    if source.chart:
        return source.revision if target.removeprefix("v") == source.revision.removeprefix("v") else None
    if re.fullmatch(r"[0-9a-f]{7,64}", target) and source.revision.startswith(target):
        return source.revision
    is_whole_name = target == "HEAD" or target.startswith("refs/")
    names = [target] if is_whole_name else [f"refs/heads/{target}", f"refs/tags/{target}"]
    refs = _remote_refs(source.repo_url, names)
    matches = [name for name in names if name in refs]
    if len(matches) != 1:
        return None
    if refs[matches[0]] == source.revision:  # Argo CD may name an annotated tag by the tag's own id.
        return source.revision
    return refs.get(f"{matches[0]}^{{}}", refs[matches[0]])


def _remote_refs(url: str, names: list[str]) -> dict[str, str]:
    """Returns each reference's id and, under its name with `^{}`, the commit of an annotated tag."""
    listing = run_git(["ls-remote", "--", url, *names, *(f"{name}^{{}}" for name in names)], Path("/"))
    return {name: commit for commit, name in re.findall(r"^(\w+)\t(.+)$", listing or "", re.MULTILINE)}
