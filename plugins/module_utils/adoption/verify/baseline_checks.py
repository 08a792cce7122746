"""Checks the objects against a baseline, and says what the evidence does not cover."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.document import Node, at
from ...core.text import listed
from ..model import Failure, Identity
from ..observe.workloads import has_pod_template
from .evidence import Case, equal, live_objects, unless


def baseline(case: Case) -> Iterator[Failure]:
    before = case.seen["baseline"]
    if before.value is None:
        yield from unless("BASELINE_UNFIT", "", {before.path: not case.contract.require_baseline})
        return
    holding = equal(before, cluster_uid=case.seen["cluster_uid"].value)
    yield from unless("BASELINE_UNFIT", "", {**holding, before["captured_at"].path: _precedes_sync(case, before)})
    for identity, entry in live_objects(case):
        earlier = case.before.get(identity)
        if earlier is None:
            yield Failure("BASELINE_UNFIT", str(identity), (before["objects"].path,))
            continue
        yield from unless("RECREATED", str(identity), equal(entry, uid=earlier["uid"].value))
        # Other kinds have a digest of their whole spec here, which a change to an ignored field alters too.
        is_telling = has_pod_template(identity) or not case.has_content_baseline or entry["changed"].value
        if is_telling and earlier["uid"].value is not None:
            yield from unless("ROLLED_OUT", str(identity), equal(entry, rollout=earlier["rollout"].value))


def content(case: Case) -> Iterator[Failure]:
    if not case.has_content_baseline:
        return
    pins = [source.revision for source in case.contract.sources]
    for identity, entry in live_objects(case):
        earlier = case.before.get(identity)
        if earlier is None or earlier["uid"].value is None:
            continue  # The check `baseline` has reported it.
        # What the rehearsal foresaw counts too, since an autoscaler or an operator may have covered the traces.
        foreseen = earlier["would_change"].texts() if case.started_at else []
        yield from unless("CHANGED", str(identity), dict.fromkeys([*entry["changed"].texts(), *foreseen], False))
        # An edit that the sync has undone leaves the content as it was, but may leave its field manager's time.
        if (entry["last_edited_at"].value or "") > (earlier["last_edited_at"].value or ""):
            yield Failure("CHANGED", str(identity))
        if identity[:2] == ("", "Secret"):  # Its values are known only as being those of that commit.
            yield from unless("BASELINE_UNFIT", str(identity), equal(case.seen["baseline"], revisions=pins))


def namespace(case: Case) -> Iterator[Failure]:
    """Checks the Namespace that `managedNamespaceMetadata` writes to, although it is none of the resources."""
    before, entry = case.seen["baseline"], case.seen["namespace"]
    if before.value is None:
        return
    if entry.value is None:
        is_written = case.application["writes_namespace"].require(bool)
        yield from unless("BASELINE_UNFIT", case.subject, {before.get("namespace").path: not is_written})
        return
    subject, earlier = str(Identity.of(entry)), before["namespace"]
    yield from unless("RECREATED", subject, equal(entry, uid=earlier["uid"].value))
    foreseen = earlier.get("would_change", []).texts() if case.started_at else []
    yield from unless("CHANGED", subject, dict.fromkeys([*entry["changed"].texts(), *foreseen], False))


def rehearsal(case: Case) -> Iterator[Failure]:
    """Checks that the sync is one that was rehearsed, and found safe."""
    if not (case.has_content_baseline and case.started_at):
        return
    before = case.seen["baseline"]
    entries = [*case.before.values(), before.get("namespace", {})]
    is_reported = any(entry.get("would_change").value for entry in entries)  # The check `content` has named those.
    if not (before["rehearsal_passed"].require(bool) or is_reported):
        yield Failure("REHEARSAL_FAILED", case.subject, (before["rehearsal_passed"].path,))
    # Without that option the sync resets ignored fields, and their owners may have covered its traces since.
    if before.get("respects_ignored").value:
        yield from unless("BASELINE_UNFIT", case.subject, equal(case.application, sync_respects_ignored=True))


def not_covered(case: Case) -> Iterator[str]:
    """Says in whole sentences what a verified receipt does not show."""
    if case.seen["baseline"].value is None:
        yield "There is no baseline, so this does not cover the sync itself, which may have changed any field."
    elif not case.has_content_baseline:
        yield "The baseline is of format 1 and records no content, so the sync may have changed any field."
    elif case.seen["baseline"]["application"]["syncs"].value:
        yield "Argo CD had synced the Application before the baseline. This does not cover those earlier syncs."
    if case.version >= 3:
        yield from _smaller_gaps(case)


def _smaller_gaps(case: Case) -> Iterator[str]:
    if case.version >= 4 and at(case.seen["baseline"].value, "version") == 2:
        yield "The baseline is of format 2 and records no ignored field, so the sync may have changed one."
    if case.has_content_baseline:
        yield "An edit between the baseline and the sync, which the sync then undid, does not always leave a trace."
    if case.application["syncs_since_baseline"].value > 1:
        yield "There were several syncs. Only the last one's options are known, so a hook may have run in another."
    if case.autoscaled:
        yield f"An autoscaler resizes {listed(map(str, case.autoscaled))}, so a brief loss of readiness passes."
    if excluded := case.seen["excluded"].texts():
        yield f"Argo CD excludes {listed(excluded)}, which it has not adopted."


def _precedes_sync(case: Case, before: Node) -> bool:
    if case.started_at is None:
        return True  # Another check reports that there has been no sync.
    if not case.has_content_baseline:
        return before["captured_at"].time().replace(microsecond=0) <= case.started_at  # Argo CD keeps whole seconds.
    is_another = case.adoption["startedAt"].value != before["application"]["started_at"].value
    return is_another or case.application["syncs_since_baseline"].require(int) > 0
