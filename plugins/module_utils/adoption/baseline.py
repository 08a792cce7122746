"""Takes a baseline, with its rehearsal, and reads one back."""

from __future__ import annotations

import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..core.document import Node
from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.outcomes import Answer
from ..kube.resources import Object
from ..manifests.applications import Platform
from ..manifests.rendering import Capabilities
from .contract import Contract
from .digests import sha256_of
from .model import Failure, Identity
from .options import ProofOptions
from .render.revisions import current_revision
from .render.sources import RenderedFor, RenderedSources, render
from .storage import load_own_document, save_documents
from .verify.codes import failure_values, summarise

VERSION = 3  # Format 1 has no content. Format 2 has none of free fields, and no Namespace.
ReadCluster = Callable[[Object], Object]
_CONTENT_KEYS = ("content", "free_content", "taken", "applied_by_kubectl")


@dataclass(frozen=True)
class Taken:
    """`failures` is None where an old baseline was kept, with no rehearsal."""

    failures: list[Failure] | None
    notices: tuple[Notice, ...]
    is_new: bool = False


def answer_with_baseline(taken: Taken, contract: Contract, options: ProofOptions) -> Answer:
    if taken.failures is None:
        return Answer({}, taken.notices)
    message = summarise(f"A sync of {', '.join(contract.revisions)} is not known to be safe.", taken.failures)
    values = {"safe": not taken.failures, "revisions": contract.revisions, **failure_values(taken.failures)}
    return Answer(values, taken.notices, message if options.fail_unverified else None, changed=taken.is_new)


def take_baseline(
    contract: Contract, path: Path, options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool
) -> Taken:
    """Rehearses the sync, and saves what it found, whether the rehearsal passes or not.

    An earlier baseline is brought up to date only until a sync has run: a later one would hide that sync.
    """
    old = load_baseline(path) if path.exists() else None
    if old and old["version"] == 1:
        text = f"{path} is of format 1, with no content or rehearsal. If no sync has run, delete it."
        return Taken(None, (Code.ADOPTION_OLD_BASELINE.notice(text),))
    baseline = _rehearse(contract, old["salt"] if old else secrets.token_hex(16), options, read_cluster)
    failures = [Failure.of(Node(entry)) for entry in baseline.pop("failures")]
    notices = tuple(map(Notice, baseline.pop("notices")))
    if old and _may_have_synced(old, baseline):
        if not old["rehearsal_passed"]:
            failures.append(Failure("REHEARSAL_FAILED", contract.subject, detail=f"That baseline is {path}."))
        return Taken(failures, notices)
    is_new = not old or {**old, "captured_at": baseline["captured_at"]} != baseline
    if is_new and not check_mode:
        save_documents([(path, baseline)])
    return Taken(failures, notices, is_new)


def _rehearse(contract: Contract, salt: str, options: ProofOptions, read_cluster: ReadCluster) -> Object:
    key = _digest_key(salt, options.signing_key)
    rendered = render_for(contract, options, read_cluster)
    manifests = rendered.manifests(list(map(current_revision, contract.sources)))
    request = {"for": "baseline", "contract": contract.document, "manifests": manifests._asdict(), "digest_key": key}
    rehearsal = read_cluster(request)
    return {
        "version": VERSION,
        **rehearsal,
        "revisions": contract.revisions,
        "rehearsal_passed": not rehearsal["failures"],
        "salt": salt,
        "key_check": _key_check(key) if options.signing_key else None,
    }


def _may_have_synced(old: Object, new: Object) -> bool:
    if old.get("cluster_uid") != new["cluster_uid"]:
        raise KeelsonError("`baseline_file` is of another cluster. Give each cluster its own.")
    before, now = old["application"], new["application"]
    if before["uid"] != now["uid"]:
        # The history of an Application goes with it, and only its marks on the objects stay.
        is_marked = any(entry.get("was_tracked") for entry in new["objects"])
        return bool(now["started_at"] or now["syncs"] or is_marked)
    return now["started_at"] not in (None, before["started_at"]) or bool(now["syncs"] > before["syncs"])


def render_for(contract: Contract, options: ProofOptions, read_cluster: ReadCluster) -> RenderedSources:
    @cache
    def platform() -> Platform:
        answer = read_cluster({"for": "platform", "contract": contract.document})
        return Platform(Capabilities(**answer["capabilities"]), answer["kustomize_options"])

    namespace = contract.destination.get("namespace", "")
    application = RenderedFor(contract.application, contract.instance, namespace, contract.project, platform)
    return render(contract.sources, application, options.clones)


def load_baseline(path: Path) -> Object:
    top = Node(load_own_document(path), ("baseline",))
    if not isinstance(top.value, dict) or top.get("version").value not in (1, 2, VERSION):
        raise KeelsonError(f"`baseline_file` is not a baseline of version 1, 2 or {VERSION}.")
    if top["version"].value != 1:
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

    def brief(entry: Object) -> Object:
        return {key: value for key, value in entry.items() if key not in _CONTENT_KEYS}

    if not baseline or baseline["version"] == 1:
        return baseline
    namespace = baseline.get("namespace")
    return {
        **baseline,
        "objects": list(map(brief, baseline["objects"])),
        "namespace": namespace and brief(namespace),
        "sha256": sha256_of(baseline),
    }


def _check_shape(top: Node) -> None:
    top["salt"].text()
    top["rehearsal_passed"].require(bool)
    top["application"]["syncs"].require(int)
    for parent, key in ((top, "key_check"), (top["application"], "uid"), (top["application"], "started_at")):
        if parent[key].value is not None:
            parent[key].text()
    namespaces = [] if top.get("namespace").value is None else [top["namespace"]]
    for entry in (*top["objects"].elements(), *namespaces):
        Identity.of(entry)
        if entry["uid"].value is not None:
            entry["content"].get("metadata", {}).require(dict)
            if top["version"].value == VERSION or "free_content" in entry:
                entry["free_content"].require(dict)
            entry["taken"].texts()
            entry["applied_by_kubectl"].require(bool)


def _digest_key(salt: str, signing_key: str | None) -> str:
    return hmac.digest((signing_key or "").encode(), salt.encode(), "sha256").hex()


def _key_check(key: str) -> str:
    return sha256_of(key)[:16]
