"""Reads the cluster's side of a sync: the sources, and what stands at their targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Union

from ..core.errors import KeelsonError
from ..core.outcomes import Outcome, Ref, listed
from ..core.threads import each, each_alone
from ..kube.client import KubeClient
from ..kube.errors import NotServedError
from ..kube.reads import namespace_phase, read_named
from ..kube.resources import SECRETS, Object
from . import marks
from .crd import KMS_SECRETS
from .plan import Found
from .settings import Settings
from .sources import Source, from_inline, from_resource, inline_target, target_of

Item = Union[Ref, int]  # a KMSSecret, or a position in `secrets`


@dataclass(frozen=True)
class Work:
    resources: Mapping[Ref, Object]
    sources: Mapping[Item, Source]
    refused: Mapping[Item, Outcome]


def read_work(client: KubeClient, settings: Settings) -> Work:
    objects = client.list_all(KMS_SECRETS, settings.namespace, settings.label_selector) if settings.resources else []
    resources = {KMS_SECRETS.ref(obj): obj for obj in objects}
    sources: dict[Item, Source] = {}
    refused: dict[Item, Outcome] = {}
    for ref, resource in resources.items():
        try:
            sources[ref] = from_resource(resource, settings)
        except KeelsonError as error:
            refused[ref] = Outcome.failure(ref, error)
    for position, entry in enumerate(settings.inline):
        try:
            sources[position] = from_inline(entry, settings)
        except KeelsonError as error:
            refused[position] = Outcome.failure(inline_target(entry, settings), error)
    refused.update(_shared_targets(sources))
    return Work(resources, {item: source for item, source in sources.items() if item not in refused}, refused)


def read_targets(client: KubeClient, sources: Iterable[Source], *, check_mode: bool) -> dict[Ref, Found | KeelsonError]:
    by_target = {source.target: source for source in sources}
    secrets = read_named(client, SECRETS, by_target, usual_selector=marks.FORMAT_LABEL)
    live = {ref: secret for ref, secret in secrets.items() if isinstance(secret, dict)}
    writers = {ref: marks.recorded_resource(secret) for ref, secret in live.items()}
    others = {ref: writer for ref, writer in writers.items() if writer and writer != by_target[ref].resource}
    rivals = each_alone(lambda ref: others[ref] if _still_names(client, others[ref], ref) else None, others)
    # A real run learns of a missing namespace from its write.
    new_in = {ref.namespace for ref, secret in secrets.items() if secret is None and check_mode}
    phases = dict(zip(new_in, each(lambda name: namespace_phase(client, name), new_in)))

    def found(ref: Ref) -> Found | KeelsonError:
        secret, rival = secrets[ref], rivals.get(ref)
        if isinstance(secret, KeelsonError):
            return secret
        if isinstance(rival, KeelsonError):
            return KeelsonError(f"{others[ref]} wrote it, and whether that still names it is unknown. {rival}")
        return Found(secret, rival, phases.get(ref.namespace, "Active"))

    return {ref: found(ref) for ref in by_target}


def _shared_targets(sources: Mapping[Item, Source]) -> dict[Item, Outcome]:
    claims: dict[Ref, list[Item]] = defaultdict(list)
    for item, source in sources.items():
        claims[source.target].append(item)
    refused = {}
    for target, items in claims.items():
        if len(items) > 1:
            names = listed(str(sources[item]) for item in items)
            failure = Outcome.failure(target, f"{len(items)} sources name it: {names}. Keep one for each Secret.")
            refused.update(dict.fromkeys(items, failure))
    return refused


def _still_names(client: KubeClient, writer: Ref, target: Ref) -> bool:
    try:
        resource = client.get(KMS_SECRETS, writer.namespace, writer.name)
    except NotServedError:
        return False
    with suppress(KeelsonError):
        return resource is not None and target_of(resource) == target
    return False
