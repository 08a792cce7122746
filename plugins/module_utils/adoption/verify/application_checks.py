"""Checks the Application: its sources, its status and the sync that adopted the workload."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..model import Failure, Identity
from ..observe.argocd import EXCLUDED_WARNING, without_password
from .evidence import Case, equal, equal_per_source, pinned, unless


def application(case: Case) -> Iterator[Failure]:
    contract, seen = case.contract, case.application
    holding = equal(seen, name=contract.application, project=contract.project, destination=contract.destination)
    yield from unless("APPLICATION_MISMATCH", case.subject, {**holding, seen["uid"].path: seen["uid"].require(str)})


def sources(case: Case) -> Iterator[Failure]:
    as_saved = str if case.version == 1 else without_password
    wanted = [{**source.as_observed(), "repoURL": as_saved(source.repo_url)} for source in case.contract.sources]
    holding = equal_per_source(case.application, "source", wanted)
    yield from unless("SOURCE_MISMATCH", case.subject, {**holding, **pinned(case, case.application, "revision")})


def automation(case: Case) -> Iterator[Failure]:
    key = "automation_enabled" if "automation_disabled" in case.contract.allow else "automated_present"
    yield from unless("AUTOMATION_ENABLED", case.subject, equal(case.application, **{key: False}))


def settled(case: Case) -> Iterator[Failure]:
    holding = equal(case.application, pending_operation=False, sync="Synced", health="Healthy")
    conditions = case.application["condition_types"]
    harmless = ["OrphanedResourceWarning"]
    if case.version >= 3 and case.seen["excluded"].texts():
        harmless.append(EXCLUDED_WARNING)
    if case.version >= 4 and case.seen["repeated"].texts():
        harmless.append("RepeatedResourceWarning")
    holding[conditions.path] = all(kind in harmless for kind in conditions.require(list))
    yield from unless("APPLICATION_NOT_SETTLED", case.subject, holding)


def last_sync(case: Case) -> Iterator[Failure]:
    seen, operation = case.application, case.application["operation"]
    holding = {**equal(operation, phase="Succeeded"), **equal(seen, sync_prune=False, sync_strategy_force=False)}
    if "default_sync_strategy" not in case.contract.allow or case.contract.hooks:
        holding.update(equal(seen, sync_strategy_apply=True))
    if operation["phase"].value == "Succeeded":
        holding[operation["finishedAt"].path] = operation["finishedAt"].time() >= operation["startedAt"].time()
    yield from unless("SYNC_UNFIT", case.subject, {**holding, **pinned(case, seen, "operation_revision")})


def proven_seconds(case: Case) -> float:
    return (case.seen["captured_at"].time() - case.adoption["finishedAt"].time()).total_seconds()


def proving_period(case: Case) -> Iterator[Failure]:
    finished = case.adoption["finishedAt"]
    is_over = finished.value is not None and proven_seconds(case) >= case.contract.proving_seconds
    yield from unless("PROVING_PERIOD_INCOMPLETE", case.subject, {finished.path: is_over})


def resource_set(case: Case) -> Iterator[Failure]:
    entries = list(case.application["resources"].elements())
    listed, wanted = Counter(map(Identity.of, entries)), Counter(case.contract.resources)
    for identity in (listed - wanted) + (wanted - listed):
        yield Failure("RESOURCE_SET_MISMATCH", str(identity), (case.application["resources"].path,))
    for entry in entries:
        yield from unless("RESOURCE_NOT_SYNCED", str(Identity.of(entry)), equal(entry, status="Synced"))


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
