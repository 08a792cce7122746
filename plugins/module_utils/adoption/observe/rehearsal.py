"""Tries a sync as a dry run, the way that the Application would do it, and records the objects before it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from ...core.document import Node, at, dig
from ...core.text import listed, quoted
from ...core.threads import each
from ...kube.errors import ForbiddenError, NotServedError
from ...kube.resources import NAMESPACES, Object, Resource
from ..contract import Contract
from ..drift import managed_fields as managers
from ..drift.compare import MAX_PATHS
from ..drift.ignored import IgnoreRules
from ..drift.jq_paths import Jq
from ..drift.patches import Pointer, format_pointers, outside, parse_pointer, without
from ..model import Failure, Identity
from .argocd import excluded_kinds, has_same_sources, is_automated, is_destructive, revisions_in
from .normalise import Normalised, normalise
from .reader import Reader, own_sync_options
from .settings import ArgoSettings
from .tracking import ANNOTATION_FIELDS
from .workloads import fingerprint, has_pod_template


@dataclass(frozen=True)
class Rehearsal:
    objects: list[Object]  # These are the entries of a baseline.
    failures: list[Failure]
    notes: list[str]


def rehearse(
    reader: Reader, settings: ArgoSettings, application: Object | None, rendered: Sequence[Object]
) -> Rehearsal:
    desired = normalise(rendered, reader.contract, settings.tracking, excluded_kinds(application, rendered))
    options = at(application, "spec.syncPolicy.syncOptions") or []
    rules = [*(at(application, "spec.ignoreDifferences") or ()), *settings.ignore_differences]
    with closing(Jq()) as jq:
        respected = IgnoreRules(rules if "RespectIgnoreDifferences=true" in options else (), jq)
        found = each(lambda pair: _DryRunSync(reader, options, respected).rehearse(*pair), desired.objects.items())
    found.append(_rehearse_namespace(reader, application, options))
    return Rehearsal(
        [entry for part in found for entry in part.objects],
        [
            *desired.failures,
            *_disagreements(application, reader.contract),
            *(failure for part in found for failure in part.failures),
        ],
        [*_notes(application, desired), *(note for part in found for note in part.notes)],
    )


@dataclass(frozen=True)
class _DryRunSync:
    reader: Reader
    options: Sequence[str]
    respected: IgnoreRules

    def rehearse(self, identity: Identity, desired: Object) -> Rehearsal:
        missing = Rehearsal([{**identity._asdict(), "uid": None}], [Failure("WOULD_CREATE", str(identity))], [])
        try:
            return self.reader.with_live(identity, desired, partial(self._rehearse, identity, desired)) or missing
        except NotServedError:
            return missing

    def _rehearse(self, identity: Identity, desired: Object, resource: Resource, live: Object) -> Rehearsal:
        comparer = self.reader.comparer
        marks = [*ANNOTATION_FIELDS, *self.reader.tracking.label_fields]
        unmarked = without(desired, marks)
        options = [*self.options, *own_sync_options(desired), *own_sync_options(live)]
        spared = [*self.respected.fields(identity, live), *marks]
        tries = [
            comparer.try_sync(resource, unmarked, live, spared, server_side=is_server_side)
            for is_server_side in _methods(options, live)
        ]
        changes = {pointer for tried in tries for pointer in tried.changes}
        entry = {
            **fingerprint(identity, live, self.reader.digest_key),
            "generation": live["metadata"].get("generation"),
            "last_edited_at": managers.last_foreign_write(live),
            "would_change": format_pointers(changes)[:MAX_PATHS],
            "applied_by_kubectl": managers.was_applied_by_kubectl(live),
            "taken": format_pointers(managers.taken_by_argo(live).union(*(tried.taken for tried in tries))),
            "content": self.reader.content(identity, desired, live, comparer.free_fields(identity, live)),
        }
        failures = list(_change_failures(identity, changes, is_refused=any(tried.is_refused for tried in tries)))
        if is_destructive(options):
            failures.append(Failure("WOULD_REPLACE", str(identity)))
        if owner := self.reader.tracking.other_owner(self.reader.contract.instance, identity, live):
            failures.append(Failure("TRACKED_ELSEWHERE", str(identity), detail=f"That is {quoted(owner)}."))
        extras = comparer.compare(resource, identity, unmarked, live).extra_fields
        left = format_pointers(outside(map(parse_pointer, extras), changes))
        note = f"{identity} has fields that git lacks: {listed(left)}. The proof needs them in git, or ignored."
        return Rehearsal([entry], failures, [note] if left else [])


def _rehearse_namespace(reader: Reader, application: Object | None, options: Sequence[str]) -> Rehearsal:
    """Argo CD also writes the labels and annotations of `managedNamespaceMetadata`, although git has no Namespace."""
    wanted = at(application, "spec.syncPolicy.managedNamespaceMetadata")
    name = at(application, "spec.destination.namespace")
    if not (wanted and name and "CreateNamespace=true" in options):
        return Rehearsal([], [], [])
    try:
        live = reader.client.get(NAMESPACES, "", name)
    except ForbiddenError:
        return Rehearsal([], [], [f"The sync also writes to the namespace {name}, which we may not read to compare."])
    changes = [
        ("metadata", field, key)
        for field in ("labels", "annotations")
        for key, value in (wanted.get(field) or {}).items()
        if dig(live, "metadata", field, key) != value
    ]
    return Rehearsal([], list(_change_failures(Identity("", "Namespace", "", name), changes, is_refused=False)), [])


def _methods(options: Sequence[str], live: Object) -> list[bool]:
    """Says, for each dry run that the sync stands for, whether it is server-side."""
    if "ServerSideApply=true" not in options or "ServerSideApply=false" in options:
        return [False]
    # It first inherits an earlier `kubectl apply`, and so removes what a client-side sync would.
    inherits = managers.was_applied_by_kubectl(live) and "ClientSideApplyMigration=false" not in options
    return [True, False] if inherits else [True]


def _change_failures(identity: Identity, changes: Collection[Pointer], *, is_refused: bool) -> Iterator[Failure]:
    in_pods = {pointer for pointer in changes if has_pod_template(identity) and pointer[:2] == ("spec", "template")}
    detail = "The API server would refuse that." if is_refused else ""
    for code, pointers in (("WOULD_CHANGE", set(changes) - in_pods), ("WOULD_ROLL_OUT", in_pods)):
        if pointers:
            yield Failure(code, str(identity), tuple(format_pointers(pointers)[:MAX_PATHS]), detail)


def _disagreements(application: Object | None, contract: Contract) -> Iterator[Failure]:
    """A rehearsal says nothing of a sync whose sources or objects are other than the contract's."""
    if application is None:
        return
    subject = f"Application {contract.application_namespace}/{contract.application}"
    compared = revisions_in(at(application, "status.sync"))
    if not has_same_sources(application, contract) or (all(compared) and compared != contract.revisions):
        yield Failure("SOURCE_MISMATCH", subject)
    yield from _other_objects(application, contract)


def _other_objects(application: Object, contract: Contract) -> Iterator[Failure]:
    prunes = at(application, "spec.syncPolicy.automated.prune") and is_automated(application)
    for entry in at(application, "status.resources") or ():
        identity = Identity.of(Node(entry))
        if entry.get("requiresPruning"):
            yield from [Failure("WOULD_DELETE", str(identity))] if prunes else ()
        elif entry.get("status") and not entry.get("hook") and identity not in contract.resources:
            yield Failure("RESOURCE_SET_MISMATCH", str(identity))


def _notes(application: Object | None, desired: Normalised) -> Iterator[str]:
    if application is None:
        yield "The Application does not exist yet, so a sync with no options was rehearsed. Repeat this once it does."
    elif is_automated(application):
        yield "The Application syncs by itself, which the proof refuses. Turn that off until the proof is done."
    if "ApplyOutOfSyncOnly=true" in (at(application, "spec.syncPolicy.syncOptions") or ()):
        yield "With ApplyOutOfSyncOnly=true, Argo CD may mark no object as its own. Remove it for the first sync."
    if desired.hooks:
        yield f"Hooks were not rehearsed: {listed(desired.hook_names)}. Sync with Apply Only, which skips them."
    if desired.excluded:
        yield f"Argo CD excludes these, and will leave them alone: {listed(desired.excluded)}."
