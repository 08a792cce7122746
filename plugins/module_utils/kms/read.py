"""Reads the cluster's side of a sync: the sources, and what stands at their targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ..core.errors import KeelsonError
from ..core.outcomes import Outcome, Ref
from ..core.text import listed, quoted
from ..core.threads import each, map_catching_errors
from ..kube.client import KubeClient
from ..kube.errors import NotServedError
from ..kube.reads import namespace_phase, read_named
from ..kube.resources import Object, Resource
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
    warnings: tuple[str, ...] = ()


@dataclass(repr=False)
class _Collected:
    sources: list[Source] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_work(client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> Work:
    found = _Collected()
    resources = _read_resources(client, settings, found, check_mode=check_mode) if settings.resources else {}
    top = settings.only_path
    entries = [entry for entry in settings.inline if top is None or entry_reads_within(entry, top)]
    _read_entries(client, entries, settings, found)
    if not (resources or entries):
        if settings.only_path is not None:
            raise UnreadPathError(settings.only_path)
        if settings.resources and not found.warnings:
            found.warnings.append("No KMSSecret matched, so there was nothing to sync.")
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
        found.warnings.append(f"Which KMSSecrets there will be is unknown. {error}")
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
            found.refused.append((None, Outcome.failure(target, error)))
            continue
        found.sources += sources
        if not sources:
            found.warnings.append(f"{target}: no namespace matches {quoted(entry['namespace_selector'])}.")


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
    return [obj for kind in kinds for obj in client.list_all(kind, settings.namespace, label_selector)]


def read_targets(
    client: KubeClient, sources: Mapping[Ref, Source], *, check_mode: bool
) -> dict[Ref, LiveTarget | KeelsonError]:
    objects: dict[Ref, Object | KeelsonError | None] = {}
    for kind, resource in TARGETS.items():
        refs = [ref for ref in sources if ref.kind == kind]
        objects.update(read_named(client, resource, refs, usual_selector=marks.FORMAT_LABEL))
    writers = {ref: marks.recorded_origin(obj) for ref, obj in objects.items() if isinstance(obj, dict)}
    others = {ref: writer for ref, writer in writers.items() if writer and writer != sources[ref].origin}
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
