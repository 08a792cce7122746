"""The checks for which an observation in the original's format has no evidence."""

from __future__ import annotations

from collections.abc import Iterator

from .case import Case, Check, equal, unless
from .contract import Identity
from .failures import CODES, Failure
from .fields import Field
from .workloads import has_replicas


def same_contract(case: Case) -> Iterator[Failure]:
    """What was compared, and what was ignored, depended on it."""
    yield from unless("OBSERVATION_INSUFFICIENT", "", equal(case.seen, contract_sha256=case.contract.sha256))


def sync_marks(case: Case) -> Iterator[Failure]:
    marks = ("sync_dry_run", "sync_selective", "sync_local_manifests", "sync_automated", "sync_replace")
    yield from unless("SYNC_UNFIT", case.subject, equal(case.application, **dict.fromkeys(marks, False)))
    yield from unless("HOOK_PRESENT", case.subject, equal(case.application, hooks_ran=False))


def current_status(case: Case) -> Iterator[Failure]:
    reconciled, read_at = case.application["reconciled_at"], case.seen["metadata_captured_at"].time()
    is_recent = (
        reconciled.value and abs((read_at - reconciled.time()).total_seconds()) <= case.contract.maximum_reconcile_age
    )
    holding = {reconciled.path: is_recent, **equal(case.application, skips_reconcile=False, deleting=False)}
    yield from unless("STATUS_STALE", case.subject, holding)


def source_settings(case: Case) -> Iterator[Failure]:
    yield from unless(
        "SOURCE_MISMATCH", case.subject, equal(case.application, overrides_match=True, synced_source_matches=True)
    )
    yield from unless("IGNORE_RULES_UNDECLARED", case.subject, equal(case.application, ignore_rules_declared=True))


def rendered_set(case: Case) -> Iterator[Failure]:
    for entry in case.seen["render_failures"].items():
        if entry["code"].text() not in CODES:
            raise entry["code"].error("is unknown")
        yield Failure(
            entry["code"].text(), entry["object"].of(str), tuple(entry["fields"].texts()), entry["detail"].of(str)
        )


def _objects(case: Case) -> Iterator[tuple[Identity, Field]]:
    return ((Identity.of(entry), entry) for entry in case.seen["objects"].items() if entry["uid"].value is not None)


def every_object(case: Case) -> Iterator[Failure]:
    entries = list(case.seen["objects"].items())
    if not case.seen["render_failures"].of(list):
        is_whole = sorted(map(Identity.of, entries)) == sorted(case.contract.resources)
        yield from unless("OBSERVATION_INSUFFICIENT", "", {"objects": is_whole})
    for entry in entries:
        if entry["uid"].value is None or entry["deleting"].of(bool):
            yield Failure("OBJECT_MISSING", str(Identity.of(entry)))
    for identity, entry in _objects(case):
        yield from unless("NOT_TRACKED", str(identity), {"/metadata": entry["tracked"].of(bool)})
        yield from unless("SYNC_UNFIT", str(identity), equal(entry, replaced_on_sync=False))
        yield from unless("DRIFT", str(identity), dict.fromkeys(entry["drift"].texts(), False))


def live_only_fields(case: Case) -> Iterator[Failure]:
    for identity, entry in _objects(case):
        yield from unless("EXTRA_FIELDS", str(identity), dict.fromkeys(entry["extra_fields"].texts(), False))
        edited = entry["last_edited_at"]
        yield from unless(
            "EDITED_AFTER_SYNC", str(identity), {edited.path: not (edited.value and case.is_after_start(edited))}
        )


def rollouts(case: Case) -> Iterator[Failure]:
    for identity, entry in _objects(case):
        counts = {count.of(int) for count in entry["replica_counts"].items()}
        is_whole = len(counts) == 1 and (counts != {0} or "zero_replicas" in case.contract.allow)
        holding = {entry["replica_counts"].path: is_whole or not has_replicas(identity)}
        yield from unless("ROLLOUT_INCOMPLETE", str(identity), {**holding, **equal(entry, generation_observed=True)})


def continuity(case: Case) -> Iterator[Failure]:
    for identity, entry in _objects(case):
        created, progressed = entry["created_at"], entry["progressed_at"]
        is_older = case.started_at is None or created.time() < case.started_at
        yield from unless("RECREATED", str(identity), {created.path: is_older})
        yield from unless(
            "ROLLED_OUT", str(identity), {progressed.path: not (progressed.value and case.is_after_start(progressed))}
        )


def baseline(case: Case) -> Iterator[Failure]:
    before = case.seen["baseline"]
    if before.value is None:
        yield from unless("BASELINE_UNFIT", "", {before.path: not case.contract.require_baseline})
        return
    holding = equal(before, cluster_uid=case.seen["cluster_uid"].value)
    yield from unless(
        "BASELINE_UNFIT", "", {**holding, before["captured_at"].path: not case.is_after_start(before["captured_at"])}
    )
    earlier = {Identity.of(entry): entry for entry in before["objects"].items()}
    for identity, entry in _objects(case):
        if identity not in earlier:
            yield Failure("BASELINE_UNFIT", str(identity), (before["objects"].path,))
        else:
            yield from unless("RECREATED", str(identity), equal(entry, uid=earlier[identity]["uid"].value))
            yield from unless("ROLLED_OUT", str(identity), equal(entry, rollout=earlier[identity]["rollout"].value))


NEWER_CHECKS: tuple[Check, ...] = (
    same_contract, sync_marks, current_status, source_settings, rendered_set, every_object, live_only_fields, rollouts,
    continuity, baseline,
)  # fmt: skip
