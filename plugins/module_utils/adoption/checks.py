"""The original's checks, with its exact bounds. Any observation has the evidence for them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from .argocd import without_login
from .case import Case, Check, equal, equal_per_source, unless
from .contract import Identity
from .failures import Failure
from .fields import Field

_CLOCK_SKEW = 5


def freshness(case: Case) -> Iterator[Failure]:
    age = (case.now - case.seen["captured_at"].time()).total_seconds()
    yield from unless("OBSERVATION_STALE", "", {"captured_at": 0 <= age <= case.contract.maximum_age})


def clocks(case: Case) -> Iterator[Failure]:
    gap = (case.seen["captured_at"].time() - case.seen["metadata_captured_at"].time()).total_seconds()
    yield from unless("CLOCK_SKEW", "", {"metadata_captured_at": -_CLOCK_SKEW <= gap <= case.contract.maximum_age})


def cluster(case: Case) -> Iterator[Failure]:
    wanted = {"estate_ip": case.contract.estate_ip, "cluster_uid": case.contract.cluster_uid}
    yield from unless(
        "CLUSTER_MISMATCH", "", equal(case.seen, **{key: value for key, value in wanted.items() if value})
    )


def tracking(case: Case) -> Iterator[Failure]:
    contract = case.contract
    wanted = {"method": contract.tracking_method, "installation_id_absent": not contract.installation_id}
    wanted.update({"controller_version": contract.controller_version} if contract.controller_version else {})
    wanted.update({"installation_id": contract.installation_id} if contract.installation_id else {})
    yield from unless("TRACKING_MISMATCH", "", equal(case.seen["tracking_settings"], **wanted))


def application(case: Case) -> Iterator[Failure]:
    contract, seen = case.contract, case.application
    holding = equal(seen, name=contract.application, project=contract.project, destination=contract.destination)
    yield from unless("APPLICATION_MISMATCH", case.subject, {**holding, seen["uid"].path: seen["uid"].of(str)})


def sources(case: Case) -> Iterator[Failure]:
    as_saved = str if case.is_original else without_login
    wanted = [{**source.as_observed(), "repoURL": as_saved(source.repo_url)} for source in case.contract.sources]
    holding = equal_per_source(case.application, "source", wanted)
    yield from unless("SOURCE_MISMATCH", case.subject, {**holding, **_pinned(case, case.application, "revision")})


def automation(case: Case) -> Iterator[Failure]:
    key = "automation_enabled" if "automation_disabled" in case.contract.allow else "automated_present"
    yield from unless("AUTOMATION_ENABLED", case.subject, equal(case.application, **{key: False}))


def settled(case: Case) -> Iterator[Failure]:
    holding = equal(case.application, pending_operation=False, sync="Synced", health="Healthy")
    conditions = case.application["condition_types"]
    holding[conditions.path] = all(kind == "OrphanedResourceWarning" for kind in conditions.of(list))
    yield from unless("APPLICATION_NOT_SETTLED", case.subject, holding)


def last_sync(case: Case) -> Iterator[Failure]:
    seen, operation = case.application, case.application["operation"]
    holding = {**equal(operation, phase="Succeeded"), **equal(seen, sync_prune=False, sync_strategy_force=False)}
    if "default_sync_strategy" not in case.contract.allow or case.contract.hooks:
        holding.update(equal(seen, sync_strategy_apply=True))
    if operation["phase"].value == "Succeeded":
        holding[operation["finishedAt"].path] = operation["finishedAt"].time() >= operation["startedAt"].time()
    yield from unless("SYNC_UNFIT", case.subject, {**holding, **_pinned(case, seen, "operation_revision")})


def proven_seconds(case: Case) -> float:
    return (case.seen["captured_at"].time() - case.adoption["finishedAt"].time()).total_seconds()


def proving_period(case: Case) -> Iterator[Failure]:
    finished = case.adoption["finishedAt"]
    is_over = finished.value is not None and proven_seconds(case) >= case.contract.proving_seconds
    yield from unless("PROVING_PERIOD_INCOMPLETE", case.subject, {finished.path: is_over})


def resource_set(case: Case) -> Iterator[Failure]:
    entries = list(case.application["resources"].items())
    listed, wanted = Counter(map(Identity.of, entries)), Counter(case.contract.resources)
    for identity in (listed - wanted) + (wanted - listed):
        yield Failure("RESOURCE_SET_MISMATCH", str(identity), (case.application["resources"].path,))
    for entry in entries:
        yield from unless("RESOURCE_NOT_SYNCED", str(Identity.of(entry)), equal(entry, status="Synced"))


def readiness(case: Case) -> Iterator[Failure]:
    wanted = {(*identity[1:], condition): identity for identity, condition in case.contract.ready_checks}
    entries = list(case.seen["ready_checks"].items())
    keys = [(*Identity.of(entry)[1:], entry["condition"].text()) for entry in entries]
    yield from unless("READY_CHECKS_MISMATCH", "", {"ready_checks": Counter(keys) == Counter(wanted.keys())})
    for key, entry in zip(keys, entries):
        if key in wanted:
            yield from _ready(case, wanted[key], entry)


def _ready(case: Case, identity: Identity, entry: Field) -> Iterator[Failure]:
    subject, conditions = str(identity), list(entry["ready"].items())
    is_ready = [condition["status"].value for condition in conditions] == ["True"]
    yield from unless(
        "NOT_READY", subject, {entry["uid"].path: entry.get("uid", "").of(str), entry["ready"].path: is_ready}
    )
    if case.is_original:  # ours has this for every object
        yield from unless("NOT_TRACKED", subject, equal(entry, tracking_matches=True))
    if is_ready:
        changed = conditions[0]["lastTransitionTime"]
        yield from unless("READINESS_CHANGED", subject, {changed.path: not case.is_after_start(changed)})
    pairs = {
        ("apps", "Deployment"): (("generation", "observed_generation"), ("replicas", "available_replicas")),
        ("postgresql.cnpg.io", "Cluster"): (("instances", "ready_instances"),),
    }
    holding = {}
    for wanted, reached in pairs.get(identity[:2], ()):
        count = entry.get(wanted, 0).of(int)
        may_be_zero = wanted != "generation" and "zero_replicas" in case.contract.allow
        holding[entry[reached].path] = (count > 0 or may_be_zero) and entry.get(reached, 0).of(int) == count
    yield from unless("ROLLOUT_INCOMPLETE", subject, holding)


def comparison(case: Case) -> Iterator[Failure]:
    contract, seen = case.contract, case.seen["pinned_render_diff"]
    holding = {**_pinned(case, seen, "revision"), **equal_per_source(seen, "path", [s.path for s in contract.sources])}
    holding.update(equal(seen, output_suppressed=True))
    for digest in (seen["render_sha256"], seen["normalized_render_sha256"]):
        holding[digest.path] = re.fullmatch("[0-9a-f]{64}", digest.of(str)) is not None
    yield from unless("RENDER_UNPROVEN", "", holding)
    counts = equal(seen, render_resource_count=len(contract.resources), skipped_hooks=list(contract.hooks))
    yield from unless("RENDER_MISMATCH", "", counts)
    yield from unless("DRIFT", "", equal(seen, client_side_exit_code=0))


def hooks(case: Case) -> Iterator[Failure]:
    live = case.seen["live_hooks"]
    start = case.started_at if live.of(list) and "older_hooks" in case.contract.allow else None
    if start and case.seen["live_hooks_created_at"].time() < start:
        return
    yield from (Failure("HOOK_PRESENT", name, (live.path,)) for name in live.texts())


def public_health(case: Case) -> Iterator[Failure]:
    if case.contract.health_url:
        yield from unless(
            "HEALTH_FAILED", "", equal(case.seen, public_health={"url": case.contract.health_url, "status": 200})
        )


def _pinned(case: Case, part: Field, name: str) -> dict[str, bool]:
    return equal_per_source(part, name, [source.revision for source in case.contract.sources])


ORIGINAL_CHECKS: tuple[Check, ...] = (
    freshness, clocks, cluster, tracking, application, sources, automation, settled, last_sync, proving_period,
    resource_set, readiness, comparison, hooks, public_health,
)  # fmt: skip
