"""A planned change to one Kubernetes object, and its write."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core.errors import ConflictError, KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from .client import KubeClient
from .resources import Object, Resource

ROUNDS = 5


@dataclass(frozen=True, repr=False)
class Step:
    outcome: Outcome
    body: Object | None = None  # what to write or delete, if anything
    warnings: tuple[str, ...] = ()


def write(client: KubeClient, resource: Resource, step: Step) -> None:
    if step.body is not None:
        verbs = {Action.CREATED: client.create, Action.UPDATED: client.replace, Action.DELETED: client.delete}
        verbs[step.outcome.action](resource, step.body)


def converge(
    client: KubeClient, resource: Resource, ref: Ref, plan: Callable[[Object | None], Step], *, check_mode: bool
) -> Step:
    """Reads, plans and writes one object, and starts again after a conflict. A failure becomes the outcome."""
    unanswered = None  # a write that may have landed though we never heard so
    rounds_left = ROUNDS
    while True:
        rounds_left -= 1
        try:
            step = plan(client.get(resource, ref.namespace, ref.name))
            if not check_mode:
                write(client, resource, step)
            return replace(step, outcome=unanswered) if unanswered and step.body is None else step
        except KeelsonError as error:
            if not (isinstance(error, ConflictError) and rounds_left):
                return Step(Outcome.failure(ref, error))
            unanswered = step.outcome if error.maybe_ours else unanswered
