"""Carries out the plan for one Secret or ConfigMap."""

from __future__ import annotations

from ...core.errors import AlteredError, ConflictError, KeelsonError
from ...core.outcomes import Action
from ...core.waiting import wait_until
from ...kube.client import KubeClient
from ...kube.resources import Object, Resource
from ...kube.steps import write
from ..declare.sources import TARGETS
from .plan import TargetStep, why_still_there

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "managedFields")
_FINALIZER_SECONDS = 5


class HalfReplacedError(KeelsonError):
    """The old object is gone, and the new one is not there."""


def write_target(client: KubeClient, step: TargetStep) -> None:
    ref = step.outcome.ref
    resource = TARGETS[ref.kind]
    if step.replaces and step.live and step.body:
        _replace(client, resource, step.live, step.body)
        return
    write(client, resource, step)
    is_held = step.outcome.action is Action.DELETED and step.live and step.live["metadata"].get("finalizers")
    if is_held and not wait_until(lambda: not client.get(resource, ref.namespace, ref.name), _FINALIZER_SECONDS):
        raise AlteredError(why_still_there(step.live or {}))


def _replace(client: KubeClient, resource: Resource, live: Object, body: Object) -> None:
    new = {**body, "metadata": {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER}}
    client.rehearse_create(resource, new)
    client.delete(resource, live)
    try:
        client.create(resource, new)
    except (ConflictError, AlteredError):
        raise
    except KeelsonError as error:
        raise HalfReplacedError(f"It was deleted, but not made anew. {error} The next run makes it.") from None
