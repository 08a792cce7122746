"""Reads the objects of many namespaces with few requests."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from ..core.threads import WORKERS, each
from .client import KubeClient
from .errors import ForbiddenError
from .resources import NAMESPACES, Object, Resource

_MANY_NAMESPACES = 3 * WORKERS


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
