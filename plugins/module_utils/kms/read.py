"""Reads the cluster's side of a sync: the sources, and what stands at their targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ..core.errors import KeelsonError, attempt
from ..core.outcomes import Outcome, Ref, listed, quoted
from ..core.threads import each, each_alone
from ..kube.client import KubeClient
from ..kube.errors import NotServedError
from ..kube.reads import namespace_phase, read_named
from ..kube.resources import Object, Resource
from ..zap.store import is_within
from . import marks
from .claims import Found
from .crd import KMS_SECRETS
from .inline import from_inline, inline_target
from .resources import from_resource, origin_of, path_of, targets_of
from .settings import Settings
from .sources import TARGETS, Origin, Source


@dataclass(frozen=True)
class Work:
    resources: Mapping[Origin, Object]
    sources: Mapping[Ref, Source]  # by target
    refused: tuple[tuple[Origin | None, Outcome], ...]
    warnings: tuple[str, ...] = ()


def read_work(client: KubeClient, settings: Settings, *, check_mode: bool) -> Work:
    objects, warnings = [], []
    try:
        objects = list_resources(client, settings, settings.label_selector) if settings.resources else []
    except NotServedError as error:
        if not check_mode:
            raise
        warnings.append(f"Which KMSSecrets there will be is unknown. {error}")
    resources = {origin_of(obj): obj for obj in objects if _is_selected(attempt(path_of, obj), settings)}
    sources: list[Source] = []
    refused: list[tuple[Origin | None, Outcome]] = []
    for origin, some in each_alone(lambda o: from_resource(resources[o], settings, client), resources).items():
        if isinstance(some, KeelsonError):
            refused.append((origin, Outcome.failure(origin.ref, some)))
        else:
            sources += some
    for entry in (entry for entry in settings.inline if _is_selected(entry["path"], settings)):
        try:
            sources.append(from_inline(entry, settings))
        except KeelsonError as error:
            refused.append((None, Outcome.failure(inline_target(entry, settings), error)))
    if not (sources or refused) and settings.only_path is not None:
        raise KeelsonError(
            f"No source reads at or below the KMS path {quoted(settings.only_path)}. Check its spelling."
        )
    if not (sources or refused or warnings) and settings.resources:
        warnings.append("No KMSSecret matched, so there was nothing to sync.")
    alone, shared = _by_target(sources)
    return Work(resources, alone, (*refused, *shared), tuple(warnings))


def served_kind(client: KubeClient, group: str) -> Resource | None:
    """The KMSSecret kind of a group, in the first of its versions that has it."""
    for api_version in client.versions_of(group):
        if any(entry["name"] == KMS_SECRETS.plural for entry in client.discover(api_version)):
            return replace(KMS_SECRETS, group=group, version=api_version.partition("/")[2])
    return None


def list_resources(client: KubeClient, settings: Settings, label_selector: str) -> list[Object]:
    kinds = [kind for group in settings.api_groups if (kind := served_kind(client, group))]
    if not kinds:
        raise NotServedError(
            f"The cluster does not serve {listed(f'kmssecrets.{group}' for group in settings.api_groups)}. "
            "Install a CRD (the playbook keelson.cluster.prepare installs ours), or set `api_groups`."
        )
    return [obj for kind in kinds for obj in client.list_all(kind, settings.namespace, label_selector)]


def read_targets(
    client: KubeClient, sources: Mapping[Ref, Source], *, check_mode: bool
) -> dict[Ref, Found | KeelsonError]:
    objects: dict[Ref, Object | KeelsonError | None] = {}
    for kind, resource in TARGETS.items():
        refs = [ref for ref in sources if ref.kind == kind]
        objects.update(read_named(client, resource, refs, usual_selector=marks.FORMAT_LABEL))
    writers = {ref: marks.recorded_origin(obj) for ref, obj in objects.items() if isinstance(obj, dict)}
    others = {ref: writer for ref, writer in writers.items() if writer and writer != sources[ref].origin}
    rivals = each_alone(lambda ref: others[ref].ref if _still_names(client, others[ref], ref) else None, others)
    # A real run learns of a missing namespace from its write.
    new_in = {ref.namespace for ref, obj in objects.items() if obj is None and check_mode}
    phases = dict(zip(new_in, each(lambda name: namespace_phase(client, name), new_in)))

    def found(ref: Ref) -> Found | KeelsonError:
        obj, rival = objects[ref], rivals.get(ref)
        if isinstance(obj, KeelsonError):
            return obj
        if isinstance(rival, KeelsonError):
            return KeelsonError(f"{others[ref].ref} wrote it, and whether that still names it is unknown. {rival}")
        return Found(obj, rival, phases.get(ref.namespace, "Active"))

    return {ref: found(ref) for ref in sources}


def _is_selected(path: str | KeelsonError, settings: Settings) -> bool:
    return settings.only_path is None or (isinstance(path, str) and is_within(path, settings.only_path))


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
    with suppress(KeelsonError):
        return resource is not None and target in dict(targets_of(resource))
    return False
