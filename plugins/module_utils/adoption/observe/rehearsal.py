"""Makes each write of an Application's sync as a dry run, and records the objects as they are before it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ...core.document import at, dig
from ...core.notices import Code, Notice
from ...core.text import listed, quoted
from ...core.threads import each
from ...kube.errors import InvalidError, NotServedError
from ...kube.resources import Object, Resource, annotations_of, labels_of
from ...manifests.application_fields import unknown_annotations, unknown_sync_options
from ..model import Failure, Identity, Manifests
from ..sync import managed_fields as managers
from ..sync.compare import WRITE_RECORDS, aggregated_rules
from ..sync.ignored import IgnoreRules
from ..sync.migration import DEFAULT_MANAGER, inherited_entries
from ..sync.pointers import Pointer, format_pointers, leaf_differences, outside, paths_of
from ..sync.respected import with_live_values
from ..sync.writes import recreates_binding
from .argocd import (
    RESPECT,
    SYNC_OPTIONS,
    excluded_kinds,
    is_destructive,
    managed_namespace,
    own_sync_options,
    resource_states,
    sync_options_of,
)
from .normalise import normalise
from .preconditions import disagreements, not_understood, notices_on, unknowns
from .reader import Reader
from .settings import ArgoSettings
from .workloads import has_pod_template

_MIGRATION_MANAGER = "argocd.argoproj.io/client-side-apply-migration-manager"


@dataclass(frozen=True)
class Rehearsal:
    objects: list[Object]  # These are the entries of a baseline.
    namespace: Object | None  # So is this, if the sync writes to a Namespace that git lacks.
    failures: list[Failure]
    notices: list[Notice]


@dataclass(frozen=True)
class _Tried:
    entry: Object
    failures: list[Failure]
    notices: list[Notice] = field(default_factory=list)


def rehearse(reader: Reader, settings: ArgoSettings, application: Object | None, manifests: Manifests) -> Rehearsal:
    contract = reader.contract
    desired = normalise(manifests.objects, contract, settings.tracking, excluded_kinds(application))
    sync = _DryRunSync(reader, settings, application or {})
    tried = each(lambda pair: sync.rehearse(*pair), desired.objects.items())
    namespace = sync.rehearse_namespace()
    parts = [*tried, namespace] if namespace else tried
    failures = [
        *unknowns(application, contract, settings, manifests, desired),
        *desired.failures,
        *disagreements(application, contract, manifests),
        *(failure for part in parts for failure in part.failures),
    ]
    return Rehearsal(
        objects=[part.entry for part in tried],
        namespace=namespace.entry if namespace else None,
        failures=[failure for failure in failures if not contract.accepts(failure)],
        notices=[*notices_on(application, contract, desired), *(notice for part in parts for notice in part.notices)],
    )


@dataclass(frozen=True)
class _DryRunSync:
    reader: Reader
    settings: ArgoSettings
    application: Object

    @property
    def options(self) -> Sequence[str]:
        return sync_options_of(self.application)

    def rehearse(self, identity: Identity, manifest: Object) -> _Tried:
        with suppress(NotServedError):
            if tried := self.reader.with_live(identity, manifest, partial(self._rehearse, identity, manifest)):
                return tried
        return _Tried({**identity._asdict(), "uid": None}, [Failure("WOULD_CREATE", str(identity))])

    def rehearse_namespace(self) -> _Tried | None:
        """Tries the write that CreateNamespace=true makes to the destination, unless git has that Namespace."""
        contract = self.reader.contract
        identity = Identity("", "Namespace", "", contract.destination.get("namespace", ""))
        if "CreateNamespace=true" not in self.options or not identity.name or identity in contract.resources:
            return None
        head = {"apiVersion": "v1", "kind": "Namespace", "spec": {}}
        metadata = managed_namespace(self.application)
        if metadata is None:  # Then Argo CD only creates one that is missing.
            is_inhabited = any(resource.namespace == identity.name for resource in contract.resources)
            exists = is_inhabited or self.reader.with_live(identity, head, lambda _resource, _live: True)
            return None if exists else self.rehearse(identity, head)
        annotations = {**(metadata.get("annotations") or {}), SYNC_OPTIONS: "ServerSideApply=true"}
        labels = {"labels": metadata["labels"]} if metadata.get("labels") else {}
        return self.rehearse(
            identity, {**head, "metadata": {"name": identity.name, **labels, "annotations": annotations}}
        )

    def _rehearse(self, identity: Identity, manifest: Object, resource: Resource, live: Object) -> _Tried:
        failures = list(self._unknowns(identity, manifest))
        try:
            synced = self._write(resource, self._as_sent(identity, manifest, resource, live), live)
        except InvalidError as error:
            synced = live
            failures += (
                [] if self._is_replaced(manifest, live) else [Failure("WOULD_FAIL", str(identity), detail=str(error))]
            )
        changes = outside(leaf_differences(live, synced), self._marks(identity, live, synced))
        failures += self._hazards(identity, manifest, live, synced)
        failures += self._change_failures(identity, changes)
        entry = {
            **self.reader.record(identity, manifest, live),
            "would_change": paths_of(changes),
            "applied_by_kubectl": bool(inherited_entries(live, self._migration_manager or DEFAULT_MANAGER)),
            "taken": format_pointers(managers.taken_by_argo(live) | managers.taken_by_argo(synced)),
        }
        is_in_git = identity in self.reader.contract.resources
        notices = self._notices(identity, manifest, resource, live, synced) if is_in_git and not failures else ()
        return _Tried(entry, failures, list(notices))

    def _as_sent(self, identity: Identity, manifest: Object, resource: Resource, live: Object) -> Object:
        if RESPECT not in self.options or identity not in self.reader.contract.resources:
            return manifest
        clusters, tracking = self.reader.clusters, self.reader.tracking
        rules = [*(at(self.application, "spec.ignoreDifferences") or ()), *self.settings.ignore_differences]
        rules += [{"group": "*", "kind": "*", "jsonPointers": ["/status"]}] if self.settings.ignores_status else []
        spared = tracking.disregarded_label(identity, manifest)
        schema = clusters.dry_runs.schemas.for_patches(resource)
        return with_live_values(identity, manifest, live, IgnoreRules(rules, clusters.jq), schema, spared)

    def _write(self, resource: Resource, manifest: Object, live: Object) -> Object:
        dry_runs = self.reader.clusters.dry_runs
        if self._is_server_side(manifest):
            return dry_runs.migrating(resource, manifest, live, self._migration_manager)
        return dry_runs.client_side(resource, manifest, live, records_itself=True)

    def _is_server_side(self, manifest: Object) -> bool:
        own = own_sync_options(manifest)
        return "ServerSideApply=true" in (*self.options, *own) and "ServerSideApply=false" not in own

    def _is_replaced(self, manifest: Object, live: Object) -> bool:
        if is_destructive([*self.options, *own_sync_options(manifest), *own_sync_options(live)]):
            return True
        return not self._is_server_side(manifest) and recreates_binding(manifest, live)

    @property
    def _migration_manager(self) -> str:
        if "ClientSideApplyMigration=false" in self.options:
            return ""
        return dig(self.application, "metadata", "annotations", _MIGRATION_MANAGER) or DEFAULT_MANAGER

    def _marks(self, identity: Identity, live: Object, synced: Object) -> list[Pointer]:
        """Lists the fields whose change is what an adoption consists of, or that every write changes.

        The tracking label is among them only if it is new. Anyone's selector may depend on a value that it has.
        """
        tracking = self.reader.tracking
        may_label = tracking.label_key not in labels_of(live) or "relabel" in self.reader.contract.allow
        refilled = aggregated_rules(live) and aggregated_rules(synced)
        return [*WRITE_RECORDS, *self.reader.marks(identity), *refilled, *(tracking.label_fields if may_label else ())]

    def _unknowns(self, identity: Identity, manifest: Object) -> Iterator[Failure]:
        names = [*unknown_annotations(annotations_of(manifest)), *unknown_sync_options(own_sync_options(manifest))]
        yield from (not_understood(identity, name) for name in names)
        is_in_git = identity in self.reader.contract.resources
        if RESPECT in self.options and is_in_git and identity[:2] in self.settings.retyped_kinds:
            reason = f"Argo CD rewrites this kind by its own types before {RESPECT} takes effect."
            yield not_understood(identity, "knownTypeFields", reason)
        if not self.reader.tracking.is_modelled and (RESPECT in self.options or self._is_server_side(manifest)):
            reason = f"Server-side syncs and {RESPECT} differ between releases, and only Argo CD 3.5 is modelled."
            yield not_understood(identity, "controller_version", reason)

    def _hazards(self, identity: Identity, manifest: Object, live: Object, synced: Object) -> Iterator[Failure]:
        """Yields what the reply to a dry run does not show."""
        if self._is_replaced(manifest, live):
            yield Failure("WOULD_REPLACE", str(identity))
        tracking, instance = self.reader.tracking, self.reader.contract.instance
        owner = tracking.other_owner(instance, identity, live)
        if owner and identity in self.reader.contract.resources and not self._is_mere_label(owner, live, synced):
            yield Failure("TRACKED_ELSEWHERE", str(identity), detail=f"That is {quoted(owner)}.")

    def _is_mere_label(self, owner: str, live: Object, synced: Object) -> bool:
        """Returns whether no Application loses the object by its label, which Helm also uses for its release."""
        if self.reader.tracking.method != "label" or managers.was_written_by_argo(live):
            return False
        if labels_of(synced).get(self.reader.tracking.label_key) == owner:
            return True
        return "relabel" in self.reader.contract.allow or annotations_of(live).get("meta.helm.sh/release-name") == owner

    def _change_failures(self, identity: Identity, changes: Collection[Pointer]) -> Iterator[Failure]:
        in_pods = {pointer for pointer in changes if has_pod_template(identity) and pointer[:2] == ("spec", "template")}
        for code, pointers in (("WOULD_CHANGE", set(changes) - in_pods), ("WOULD_ROLL_OUT", in_pods)):
            if pointers:
                yield Failure(code, str(identity), tuple(paths_of(pointers)))
        may_be_skipped = changes and "ApplyOutOfSyncOnly=true" in self.options
        if may_be_skipped and resource_states(self.application).get(identity) == "Synced":
            reason = "Argo CD last called it Synced, so the sync may skip it and these changes."
            yield not_understood(identity, "ApplyOutOfSyncOnly=true", reason)

    def _notices(
        self, identity: Identity, manifest: Object, resource: Resource, live: Object, synced: Object
    ) -> Iterator[Notice]:
        if not self.reader.tracking.owns(self.reader.contract.instance, identity, synced):
            yield Code.ADOPTION_UNMARKED.notice(f"A rule ignores the tracking mark of {identity}. Narrow it.")
        extras = self.reader.comparer(identity, manifest).extra_fields(resource, identity, manifest, live)
        if extras := outside(extras, self.reader.marks(identity)):
            yield Code.ADOPTION_EXTRA_FIELDS.notice(
                f"{identity} has fields that git lacks: {listed(paths_of(extras))}. "
                "The proof needs them in git, or ignored."
            )
