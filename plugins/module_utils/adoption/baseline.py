"""Takes a baseline, with its rehearsal, and reads one back."""

from __future__ import annotations

import hmac
import secrets
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..core.document import Node
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..kube.resources import Object
from ..manifests.applications import Platform, Target
from ..manifests.rendering import Capabilities
from .contract import Contract, Identity
from .digests import sha256_of
from .options import path_in, repositories_in
from .render.sources import RenderedSources, render
from .storage import load_own_document, save_documents
from .verify.codes import Failure, failure_values, summarise

VERSION = 2
ReadCluster = Callable[[Object], Object]
_CONTENT_KEYS = ("content", "taken", "applied_by_kubectl")


def take_baseline(
    contract: Contract, params: Mapping[str, Any], read_cluster: ReadCluster, *, check_mode: bool
) -> Answer:
    """Rehearses the sync, and saves what it found, whether the rehearsal passes or not.

    Only a baseline whose rehearsal failed is ever replaced, and only before a sync: a later one would hide that sync.
    """
    path = path_in(params, "baseline_file")
    old = load_baseline(path) if path.exists() else None
    if old and old["version"] == 1:
        return Answer({}, (f"{path} is of format 1, with no content or rehearsal. If no sync has run, delete it.",))
    salt = old["salt"] if old else secrets.token_hex(16)
    key = _digest_key(salt, params["signing_key"])
    rendered = render_for(contract, params, read_cluster)
    found = read_cluster(
        {"for": "baseline", "contract": contract.document, "objects": rendered.objects, "digest_key": key}
    )
    failures = list(map(_failure, found.pop("failures")))
    notes = tuple(found.pop("notes"))
    message = (
        summarise("The sync would not leave the workload as it is.", failures) if params["fail_unverified"] else None
    )
    values = {"safe": not failures, **failure_values(failures)}
    if old and _has_synced(old["application"], found["application"]):
        doomed = (
            f"A sync has run since the failed rehearsal in {path}, so its proof will fail. Delete it to start over."
        )
        return Answer(values, () if old["rehearsal_passed"] else (doomed,), message)

    baseline = {
        "version": VERSION,
        **found,
        "revisions": contract.revisions,
        "rehearsal_passed": not failures,
        "salt": salt,
        "key_check": _key_check(key) if params["signing_key"] else None,
    }
    is_new = not old or (not old["rehearsal_passed"] and {**old, "captured_at": found["captured_at"]} != baseline)
    if is_new and not check_mode:
        save_documents([(path, baseline)])
    notes += () if is_new else _outdated(path, old, baseline)
    return Answer(values, notes, message, changed=is_new)


def render_for(contract: Contract, params: Mapping[str, Any], read_cluster: ReadCluster) -> RenderedSources:
    @cache
    def platform() -> Platform:
        found = read_cluster({"for": "platform", "contract": contract.document})
        return Platform(Capabilities(**found["capabilities"]), found["kustomize_options"])

    target = Target(contract.application, contract.destination.get("namespace", ""), platform)
    return render(contract.sources, target, repositories_in(params))


def load_baseline(path: Path) -> Object:
    top = Node(load_own_document(path), ("baseline",))
    if not isinstance(top.value, dict) or top.get("version").value not in (1, VERSION):
        raise KeelsonError(f"`baseline_file` is not a baseline of version 1 or {VERSION}.")
    if top["version"].value == VERSION:
        _check_shape(top)
    return top.require(dict)


def digest_key_of(baseline: Object | None, signing_key: str | None) -> str:
    if not baseline or baseline["version"] == 1:
        return ""
    if not baseline["key_check"]:
        return _digest_key(baseline["salt"], None)
    key = _digest_key(baseline["salt"], signing_key)
    if _key_check(key) != baseline["key_check"]:
        raise KeelsonError("The baseline was taken with another `signing_key`. Give that one.")
    return key


def summary_of(baseline: Object | None) -> Object | None:
    """Returns what an observation keeps of its baseline. The content has been compared by then."""
    if not baseline or baseline["version"] == 1:
        return baseline
    objects = [
        {key: value for key, value in entry.items() if key not in _CONTENT_KEYS} for entry in baseline["objects"]
    ]
    return {**baseline, "objects": objects, "sha256": sha256_of(baseline)}


def _failure(entry: Object) -> Failure:
    return Failure(entry["code"], entry["object"], tuple(entry["fields"]), entry["detail"])


def _outdated(path: Path, old: Any, new: Object) -> tuple[str, ...]:
    def contents(baseline: Object) -> list[object]:
        return [(entry["uid"], entry.get("content")) for entry in baseline["objects"]]

    if contents(old) == contents(new):
        return ()
    return (f"The objects have changed since {path} was taken, so its proof will fail. Delete it, and run again.",)


def _has_synced(before: Object, now: Object) -> bool:
    is_same = before["uid"] == now["uid"]
    return now["started_at"] not in (None, before["started_at"]) or (is_same and now["syncs"] > before["syncs"])


def _check_shape(top: Node) -> None:
    top["salt"].text()
    top["rehearsal_passed"].require(bool)
    top["application"]["syncs"].require(int)
    for parent, key in ((top, "key_check"), (top["application"], "uid"), (top["application"], "started_at")):
        if parent[key].value is not None:
            parent[key].text()
    for entry in top["objects"].elements():
        Identity.of(entry)
        if entry["uid"].value is not None:
            entry["content"].get("metadata", {}).require(dict)
            entry["taken"].texts()
            entry["applied_by_kubectl"].require(bool)


def _digest_key(salt: str, signing_key: str | None) -> str:
    return hmac.digest((signing_key or "").encode(), salt.encode(), "sha256").hex()


def _key_check(key: str) -> str:
    return sha256_of(key)[:16]
