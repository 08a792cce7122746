"""Takes a baseline, with its rehearsal, and reads one back."""

from __future__ import annotations

import hmac
import secrets
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ..core.document import Node
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..kube.resources import Object
from ..manifests.applications import Platform, Target
from ..manifests.rendering import Capabilities
from .contract import Contract
from .digests import sha256_of
from .model import Failure, Identity
from .options import ProofOptions
from .render.sources import RenderedSources, render
from .storage import load_own_document, save_documents
from .verify.codes import failure_values, summarise

VERSION = 2
ReadCluster = Callable[[Object], Object]
_CONTENT_KEYS = ("content", "taken", "applied_by_kubectl")


def take_baseline(
    contract: Contract, path: Path, options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool
) -> Answer:
    """Rehearses the sync, and saves what it found, whether the rehearsal passes or not.

    Only a baseline whose rehearsal failed is ever replaced, and only before a sync: a later one would hide that sync.
    """
    old = load_baseline(path) if path.exists() else None
    if old and old["version"] == 1:
        return Answer({}, (f"{path} is of format 1, with no content or rehearsal. If no sync has run, delete it.",))
    baseline = _rehearse(contract, old["salt"] if old else secrets.token_hex(16), options, read_cluster)
    failures = [Failure.of(Node(entry)) for entry in baseline.pop("failures")]
    notes = tuple(baseline.pop("notes"))
    is_new, doubts = _replaces(path, old, baseline)
    if is_new and not check_mode:
        save_documents([(path, baseline)])
    message = summarise("The sync would not leave the workload as it is.", failures)
    values = {"safe": not failures, **failure_values(failures)}
    return Answer(values, notes + doubts, message if options.fail_unverified else None, changed=is_new)


def _rehearse(contract: Contract, salt: str, options: ProofOptions, read_cluster: ReadCluster) -> Object:
    key = _digest_key(salt, options.signing_key)
    rendered = render_for(contract, options, read_cluster)
    request = {"for": "baseline", "contract": contract.document, "objects": rendered.objects, "digest_key": key}
    rehearsal = read_cluster(request)
    return {
        "version": VERSION,
        **rehearsal,
        "revisions": contract.revisions,
        "rehearsal_passed": not rehearsal["failures"],
        "salt": salt,
        "key_check": _key_check(key) if options.signing_key else None,
    }


def _replaces(path: Path, old: Object | None, new: Object) -> tuple[bool, tuple[str, ...]]:
    if old is None:
        return True, ()
    if _has_synced(old["application"], new["application"]):
        doomed = f"A sync has run since the failed rehearsal in {path}, so its proof will fail. Delete it."
        return False, () if old["rehearsal_passed"] else (doomed,)
    if not old["rehearsal_passed"] and {**old, "captured_at": new["captured_at"]} != new:
        return True, ()
    return False, _outdated(path, old, new)


def render_for(contract: Contract, options: ProofOptions, read_cluster: ReadCluster) -> RenderedSources:
    @cache
    def platform() -> Platform:
        found = read_cluster({"for": "platform", "contract": contract.document})
        return Platform(Capabilities(**found["capabilities"]), found["kustomize_options"])

    target = Target(contract.application, contract.destination.get("namespace", ""), platform)
    return render(contract.sources, target, options.clones)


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
