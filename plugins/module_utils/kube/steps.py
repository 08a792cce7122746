"""Defines a planned change to one Kubernetes object, and its write."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core.ledger import Ledger
from ..core.notices import Notice
from ..core.outcomes import Action, Outcome, Ref
from .client import KubeClient
from .resources import Object, Resource


@dataclass(frozen=True, repr=False)
class Step:
    outcome: Outcome
    body: Object | None = None  # This is written or deleted.
    warnings: tuple[Notice, ...] = ()


def write(client: KubeClient, resource: Resource, step: Step) -> None:
    if step.body is not None:
        verbs = {Action.CREATED: client.create, Action.UPDATED: client.replace, Action.DELETED: client.delete}
        verbs[step.outcome.action](resource, step.body)


def converge(
    client: KubeClient, resource: Resource, ref: Ref, plan: Callable[[Object | None], Step], *, check_mode: bool
) -> Step:
    """Reads, plans and writes one object, and starts again after a conflict. A failure becomes the outcome."""
    ledger = Ledger()
    steps = []

    def one_round(_refs: object) -> None:
        step = plan(client.get(resource, ref.namespace, ref.name))
        steps.append(step)
        ledger.planned([step.outcome])
        with ledger.writing(step.outcome):
            if not check_mode:
                write(client, resource, step)

    ledger.settle([ref], one_round)
    outcome = ledger.outcome_of(ref)
    return Step(outcome) if outcome.action is Action.FAILED else replace(steps[-1], outcome=outcome)
