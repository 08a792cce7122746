"""Checks the workload's objects: that they are the rendered ones, are ready, and were not disturbed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ...core.document import Node
from ..model import Failure, Identity
from ..observe.workloads import has_replicas
from .codes import CODES
from .evidence import Case, equal, equal_per_source, live_objects, pinned, unless


def readiness(case: Case) -> Iterator[Failure]:
    wanted = {(*identity[1:], condition): identity for identity, condition in case.contract.ready_checks}
    entries = list(case.seen["ready_checks"].elements())
    keys = [(*Identity.of(entry)[1:], entry["condition"].text()) for entry in entries]
    yield from unless("READY_CHECKS_MISMATCH", "", {"ready_checks": Counter(keys) == Counter(wanted.keys())})
    for key, entry in zip(keys, entries):
        if key in wanted:
            yield from _ready(case, wanted[key], entry)


def _ready(case: Case, identity: Identity, entry: Node) -> Iterator[Failure]:
    subject, conditions = str(identity), list(entry["ready"].elements())
    is_ready = [condition["status"].value for condition in conditions] == ["True"]
    yield from unless(
        "NOT_READY", subject, {entry["uid"].path: entry.get("uid", "").require(str), entry["ready"].path: is_ready}
    )
    if case.version == 1:  # Format 2 has this for every object.
        yield from unless("NOT_TRACKED", subject, equal(entry, tracking_matches=True))
    if is_ready and identity not in case.autoscaled:  # A workload that grows is not Available until its new pods are.
        changed = conditions[0]["lastTransitionTime"]
        yield from unless("READINESS_CHANGED", subject, {changed.path: not case.is_after_start(changed)})
    pairs = {
        ("apps", "Deployment"): (("generation", "observed_generation"), ("replicas", "available_replicas")),
        ("postgresql.cnpg.io", "Cluster"): (("instances", "ready_instances"),),
    }
    holding = {}
    for wanted, reached in pairs.get(identity[:2], ()):
        count = entry.get(wanted, 0).require(int)
        may_be_zero = wanted != "generation" and "zero_replicas" in case.contract.allow
        holding[entry[reached].path] = (count > 0 or may_be_zero) and entry.get(reached, 0).require(int) == count
    yield from unless("ROLLOUT_INCOMPLETE", subject, holding)


def comparison(case: Case) -> Iterator[Failure]:
    contract, seen = case.contract, case.seen["pinned_render_diff"]
    holding = {**pinned(case, seen, "revision"), **equal_per_source(seen, "path", [s.path for s in contract.sources])}
    holding.update(equal(seen, output_suppressed=True))
    for digest in (seen["render_sha256"], seen["normalized_render_sha256"]):
        holding[digest.path] = re.fullmatch("[0-9a-f]{64}", digest.require(str)) is not None
    yield from unless("RENDER_UNPROVEN", "", holding)
    counts = equal(seen, render_resource_count=len(contract.resources), skipped_hooks=list(contract.hooks))
    yield from unless("RENDER_MISMATCH", "", counts)
    yield from unless("DRIFT", "", equal(seen, client_side_exit_code=0))


def hooks(case: Case) -> Iterator[Failure]:
    live = case.seen["live_hooks"]
    start = case.started_at if live.require(list) and "older_hooks" in case.contract.allow else None
    if start and case.seen["live_hooks_created_at"].time() < start:
        return
    yield from (Failure("HOOK_PRESENT", name, (live.path,)) for name in live.texts())


def rendered_set(case: Case) -> Iterator[Failure]:
    for entry in case.seen["render_failures"].elements():
        if entry["code"].text() not in CODES:
            raise entry["code"].error("is unknown")
        yield Failure.of(entry)


def every_object(case: Case) -> Iterator[Failure]:
    entries = list(case.seen["objects"].elements())
    if not case.seen["render_failures"].require(list):
        is_whole = sorted(map(Identity.of, entries)) == sorted(case.contract.resources)
        yield from unless("OBSERVATION_INSUFFICIENT", "", {"objects": is_whole})
    for entry in entries:
        if entry["uid"].value is None or entry["deleting"].require(bool):
            yield Failure("OBJECT_MISSING", str(Identity.of(entry)))
    for identity, entry in live_objects(case):
        yield from unless("NOT_TRACKED", str(identity), {"/metadata": entry["tracked"].require(bool)})
        yield from unless("SYNC_UNFIT", str(identity), equal(entry, replaced_on_sync=False))
        yield from unless("DRIFT", str(identity), dict.fromkeys(entry["drift"].texts(), False))


def live_only_fields(case: Case) -> Iterator[Failure]:
    for identity, entry in live_objects(case):
        yield from unless("EXTRA_FIELDS", str(identity), dict.fromkeys(entry["extra_fields"].texts(), False))
        edited = entry["last_edited_at"]
        if edited.value and (case.is_after_start(edited) or _is_edit_in_first_second(case, identity, edited)):
            yield Failure("EDITED_AFTER_SYNC", str(identity), (edited.path,))


def _is_edit_in_first_second(case: Case, identity: Identity, edited: Node) -> bool:
    """Kubernetes keeps whole seconds. An edit in the sync's first second is new if the baseline did not see it."""
    if not case.has_content_baseline or identity not in case.before:
        return False
    return edited.time() == case.started_at and edited.value != case.before[identity].get("last_edited_at").value


def rollouts(case: Case) -> Iterator[Failure]:
    for identity, entry in live_objects(case):
        counts = {count.require(int) for count in entry["replica_counts"].elements()}
        is_whole = len(counts) == 1 and (counts != {0} or "zero_replicas" in case.contract.allow)
        holding = {entry["replica_counts"].path: is_whole or not has_replicas(identity)}
        yield from unless("ROLLOUT_INCOMPLETE", str(identity), {**holding, **equal(entry, generation_observed=True)})


def continuity(case: Case) -> Iterator[Failure]:
    for identity, entry in live_objects(case):
        created, progressed = entry["created_at"], entry["progressed_at"]
        is_older = case.started_at is None or created.time() < case.started_at
        if case.version >= 3 and created.time() == case.started_at:
            # Kubernetes keeps whole seconds. An object that the sync made is in no baseline and has no other writer.
            is_older = identity in case.before or entry["last_edited_at"].value is not None
        yield from unless("RECREATED", str(identity), {created.path: is_older})
        yield from unless(
            "ROLLED_OUT", str(identity), {progressed.path: not (progressed.value and case.is_after_start(progressed))}
        )
