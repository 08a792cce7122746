"""Reads many named objects with few requests."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from ..core.errors import KeelsonError
from ..core.outcomes import Ref
from ..core.threads import WORKERS, each, map_catching_errors
from .client import KubeClient
from .errors import ForbiddenError
from .resources import NAMESPACES, Object, Resource

_MANY_NAMESPACES = 3 * WORKERS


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


def list_in(
    client: KubeClient,
    resource: Resource,
    namespaces: Collection[str],
    keep: Callable[[Object], object] = lambda _obj: True,
) -> list[Object]:
    """Returns the objects of these namespaces that `keep` accepts.

    One LIST over the cluster also downloads everyone else's objects, so it is used only for many namespaces.
    """
    if len(namespaces) > _MANY_NAMESPACES:
        with suppress(ForbiddenError):
            return client.list_all(resource, keep=lambda obj: obj["metadata"]["namespace"] in namespaces and keep(obj))
    listings = each(partial(client.list_all, resource, keep=keep), sorted(namespaces))
    return [obj for objects in listings for obj in objects]


def namespace_phase(client: KubeClient, name: str) -> str | None:
    """Returns a namespace's phase, or None if it does not exist. One that we may not read is taken to be active."""
    try:
        namespace = client.get(NAMESPACES, "", name)
    except ForbiddenError:
        return "Active"
    return str(namespace["status"]["phase"]) if namespace else None
