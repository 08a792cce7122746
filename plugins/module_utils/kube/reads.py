"""Reads many named objects with few requests."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from ..core.errors import KeelsonError
from ..core.outcomes import Ref
from ..core.threads import WORKERS, each, map_catching_errors
from .client import KubeClient
from .errors import ForbiddenError
from .resources import NAMESPACES, Object, Resource


def read_named(
    client: KubeClient, resource: Resource, refs: Collection[Ref], *, usual_selector: str
) -> dict[Ref, Object | KeelsonError | None]:
    """Maps each ref to its object, to None if there is none, or to why it could not be read.

    One LIST fetches those that carry our label, without the rest of the cluster's objects. The others take a GET each,
    as do all when they are few or RBAC allows no LIST.
    """
    found: dict[Ref, Object | KeelsonError | None] = {}
    if len(refs) > WORKERS:
        namespaces = {ref.namespace for ref in refs}
        with suppress(ForbiddenError):
            objects = client.list_all(resource, namespaces.pop() if len(namespaces) == 1 else "", usual_selector)
            found.update((resource.ref(obj), obj) for obj in objects)
    rest = [ref for ref in refs if ref not in found]
    found.update(map_catching_errors(lambda ref: client.get(resource, ref.namespace, ref.name), rest))
    return {ref: found[ref] for ref in refs}


def list_in(client: KubeClient, resource: Resource, namespaces: Collection[str]) -> list[Object]:
    """Returns the objects of these namespaces: by one LIST over the cluster if they are many and RBAC allows it."""
    if len(namespaces) > 1:
        with suppress(ForbiddenError):
            return [obj for obj in client.list_all(resource) if obj["metadata"]["namespace"] in namespaces]
    return [obj for objects in each(partial(client.list_all, resource), sorted(namespaces)) for obj in objects]


def namespace_phase(client: KubeClient, name: str) -> str | None:
    """Returns a namespace's phase, or None if it does not exist. One that we may not read is taken to be active."""
    try:
        namespace = client.get(NAMESPACES, "", name)
    except ForbiddenError:
        return "Active"
    return str(namespace["status"]["phase"]) if namespace else None
