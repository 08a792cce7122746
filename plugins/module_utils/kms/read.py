"""Reads the cluster's side of a sync: the sources, and what stands at their targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.outcomes import Outcome, Ref
from ..core.text import listed, quoted
from ..core.threads import WORKERS, each, map_catching_errors
from ..kube.client import KubeClient
from ..kube.errors import ForbiddenError, NotServedError
from ..kube.reads import namespace_phase
from ..kube.resources import Object, Resource, annotations_of, labels_of
from .declare.crd import KMS_SECRETS
from .declare.entries import Entry, entry_reads_within, from_entry, named_target
from .declare.resources import from_resource, named_by, origin_of, resource_reads_within
from .declare.selectors import NamespaceSelectors
from .declare.sources import TARGETS, Origin, Source
from .settings import SyncSettings
from .targets import marks
from .targets.claims import LiveTarget

Refusal = tuple["Origin | None", Outcome]


class UnreadPathError(KeelsonError):
    """`only_path` selects nothing."""

    def __init__(self, path: str) -> None:
        super().__init__(f"No source reads at or below the path {quoted(path)}. Check its spelling.")


@dataclass(frozen=True)
class Work:
    resources: Mapping[Origin, Object]
    sources: Mapping[Ref, Source]  # They are keyed by target.
    refused: tuple[Refusal, ...]
    warnings: tuple[Notice, ...] = ()


class OurObjects:
    """Lists the Secrets and ConfigMaps that have our label, once for the sync and the deletions together."""

    def __init__(self, client: KubeClient, *, least_scope: str | None = None) -> None:
        self._client = client
        self._least_scope = least_scope  # A later listing will want this namespace, or all if it is empty.
        self._listings: dict[tuple[str, str], dict[Ref, Object]] = {}

    def named(self, kind: str, refs: Collection[Ref]) -> dict[Ref, Object | KeelsonError | None]:
        """Maps each ref to its object, to None if there is none, or to why it could not be read.

        Those that a LIST does not give take a GET each, as do all when they are few or RBAC allows no LIST.
        """
        namespaces = {ref.namespace for ref in refs}
        listed: Mapping[Ref, Object] = {}
        if len(refs) > WORKERS:
            is_narrow = len(namespaces) == 1 and self._least_scope != ""
            with suppress(ForbiddenError):
                listed = self._list(kind, namespaces.pop() if is_narrow else "")
        rest = [ref for ref in refs if ref not in listed]
        read = map_catching_errors(lambda ref: self._client.get(TARGETS[kind], ref.namespace, ref.name), rest)
        return {ref: listed[ref] if ref in listed else read[ref] for ref in refs}

    def written(self, kinds: Iterable[str], namespace: str, label: str = marks.FORMAT_LABEL) -> dict[Ref, Object]:
        """Lists the objects with this label that we wrote, and not the copies that others made of them."""
        return {
            ref: obj
            for kind in kinds
            for ref, obj in self._list(kind, namespace, label).items()
            if labels_of(obj).get(marks.FORMAT_LABEL) == "1"
            and annotations_of(obj).get(marks.TARGET_ANNOTATION) == ref.path
        }

    def _list(self, kind: str, namespace: str, label: str = marks.FORMAT_LABEL) -> dict[Ref, Object]:
        listing = self._listings.get((kind, ""), self._listings.get((kind, namespace)))
        if listing is None:
            listing = {TARGETS[kind].ref(obj): obj for obj in self._client.list_all(TARGETS[kind], namespace, label)}
            if label == marks.FORMAT_LABEL:
                self._listings[kind, namespace] = listing
        return {
            ref: obj for ref, obj in listing.items() if namespace in ("", ref.namespace) and label in labels_of(obj)
        }


@dataclass(repr=False)
class _Collected:
    sources: list[Source] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


def read_work(client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> Work:
    found = _Collected(refused=[(None, failure) for failure in settings.unread_files])
    resources = _read_resources(client, settings, found, check_mode=check_mode) if settings.resources else {}
    top = settings.only_path
    entries = [entry for entry in settings.inline if top is None or entry_reads_within(entry, top)]
    _read_entries(client, entries, settings, found)
    if not (resources or entries or found.refused):
        if settings.only_path is not None:
            raise UnreadPathError(settings.only_path)
        if settings.resources and not found.warnings:
            found.warnings.append(_no_resource(client, settings, check_mode=check_mode))
    alone, shared = _by_target(found.sources)
    return Work(resources, alone, (*found.refused, *shared), tuple(found.warnings))


def _read_resources(
    client: KubeClient, settings: SyncSettings, found: _Collected, *, check_mode: bool
) -> dict[Origin, Object]:
    try:
        objects = list_resources(client, settings, settings.label_selector)
    except NotServedError as error:
        if not check_mode:
            raise
        found.warnings.append(Code.UNKNOWN_IN_DRY_RUN.notice(f"Which KMSSecrets there will be is unknown. {error}"))
        return {}
    top = settings.only_path
    resources = {origin_of(obj): obj for obj in objects if top is None or resource_reads_within(obj, top)}
    results = map_catching_errors(lambda origin: from_resource(resources[origin], settings, client), resources)
    for origin, result in results.items():
        if isinstance(result, KeelsonError):
            found.refused.append((origin, Outcome.failure(origin.ref, result)))
        else:
            found.sources += result
    return resources


def _read_entries(client: KubeClient, entries: Iterable[Entry], settings: SyncSettings, found: _Collected) -> None:
    selectors = NamespaceSelectors(client)
    for entry in entries:
        target = named_target(entry, settings)
        try:
            sources = from_entry(entry, selectors.matches(entry), settings)
        except KeelsonError as error:
            found.refused.append(
                (None, Outcome.failure(target, f"{entry['place']}: {error}" if "place" in entry else error))
            )
            continue
        found.sources += sources
        if not sources:
            text = f"{target}: no namespace matches {quoted(entry['namespace_selector'])}."
            found.warnings.append(Code.NOTHING_MATCHES.notice(text))


def _no_resource(client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> Notice:
    if settings.namespace and namespace_phase(client, settings.namespace) is None:
        text = f"Namespace {settings.namespace} does not exist. Correct `namespace`, or create it."
        if not check_mode:
            raise KeelsonError(text)
        return Code.UNKNOWN_IN_DRY_RUN.notice(text)
    return Code.NOTHING_MATCHES.notice("No KMSSecret matched, so there was nothing to sync.")


def served_kind(client: KubeClient, group: str) -> Resource | None:
    """Returns the KMSSecret kind of a group, in the first of its versions that has it."""
    for api_version in client.versions_of(group):
        if any(entry["name"] == KMS_SECRETS.plural for entry in client.discover(api_version)):
            return replace(KMS_SECRETS, group=group, version=api_version.partition("/")[2])
    return None


def list_resources(client: KubeClient, settings: SyncSettings, label_selector: str) -> list[Object]:
    kinds = [kind for group in settings.api_groups if (kind := served_kind(client, group))]
    if not kinds:
        raise NotServedError(
            f"The cluster does not serve {listed(f'kmssecrets.{group}' for group in settings.api_groups)}. "
            "Install a CRD (the playbook keelson.cluster.prepare installs ours), or set `api_groups`."
        )
    try:
        return [obj for kind in kinds for obj in client.list_all(kind, settings.namespace, label_selector)]
    except ForbiddenError as error:
        raise ForbiddenError(f"{error} If this cluster is to get no Secrets, set `resources: false`.") from None


def read_targets(
    client: KubeClient, ours: OurObjects, sources: Mapping[Ref, Source], *, check_mode: bool
) -> dict[Ref, LiveTarget | KeelsonError]:
    objects: dict[Ref, Object | KeelsonError | None] = {}
    for kind in TARGETS:
        objects.update(ours.named(kind, [ref for ref in sources if ref.kind == kind]))
    others = _other_writers(objects, sources)
    rivals = map_catching_errors(
        lambda ref: others[ref].ref if _still_names(client, others[ref], ref) else None, others
    )
    # A real run learns of a missing namespace from its write.
    new_in = {ref.namespace for ref, obj in objects.items() if obj is None and check_mode}
    phases = dict(zip(new_in, each(lambda name: namespace_phase(client, name), new_in)))

    def found(ref: Ref) -> LiveTarget | KeelsonError:
        obj, rival = objects[ref], rivals.get(ref)
        if isinstance(obj, KeelsonError):
            return obj
        if isinstance(rival, KeelsonError):
            return KeelsonError(f"{others[ref].ref} wrote it, and whether that still names it is unknown. {rival}")
        return LiveTarget(obj, rival, phases.get(ref.namespace, "Active"))

    return {ref: found(ref) for ref in sources}


def _other_writers(objects: Mapping[Ref, object], sources: Mapping[Ref, Source]) -> dict[Ref, Origin]:
    writers = {ref: marks.recorded_origin(obj) for ref, obj in objects.items() if isinstance(obj, dict)}
    return {ref: writer for ref, writer in writers.items() if writer and writer != sources[ref].origin}


def _by_target(sources: Iterable[Source]) -> tuple[dict[Ref, Source], list[tuple[Origin | None, Outcome]]]:
    claims: dict[Ref, list[Source]] = defaultdict(list)
    for source in sources:
        claims[source.target].append(source)
    refused = []
    for target, rivals in claims.items():
        if len(rivals) > 1:
            cause = f"{len(rivals)} sources name it: {listed(map(str, rivals))}. Keep one for each Secret."
            refused += [(source.origin, Outcome.failure(target, cause)) for source in rivals]
    return {target: rivals[0] for target, rivals in claims.items() if len(rivals) == 1}, refused


def _still_names(client: KubeClient, writer: Origin, target: Ref) -> bool:
    kind = served_kind(client, writer.group)
    resource = client.get(kind, writer.ref.namespace, writer.ref.name) if kind else None
    return resource is not None and target in named_by(resource)
