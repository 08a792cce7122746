"""Readies a running cluster for the other jobs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.threads import each
from ..core.waiting import wait_until
from ..kube.client import KubeClient
from ..kube.resources import CLUSTER_ROLE_BINDINGS, CRDS
from ..kube.steps import Step, converge
from .accounts import OUR_NAMESPACE, Chain, plan_object
from .admins import BINDING, plan_binding
from .crds import Definition, is_established, plan_crd


def prepare(
    client: KubeClient,
    definitions: Sequence[Definition],
    chains: Sequence[Chain],
    *,
    bind_admins: bool,
    check_mode: bool,
) -> Report:
    steps = []
    if bind_admins:
        steps.append(converge(client, CLUSTER_ROLE_BINDINGS, BINDING, plan_binding, check_mode=check_mode))
    for definition in definitions:
        ref = Ref(CRDS.kind, "", definition.resource.full_name)
        steps.append(converge(client, CRDS, ref, partial(plan_crd, definition), check_mode=check_mode))

    def follow(chain: Chain) -> list[Step]:
        done: list[Step] = []
        for wanted in chain:
            done.append(
                converge(client, wanted.resource, wanted.ref, partial(plan_object, wanted), check_mode=check_mode)
            )
            if done[-1].outcome.action is Action.FAILED:
                break
        return done

    if any(wanted.namespace == OUR_NAMESPACE.name for chain in chains for wanted in chain):
        steps += follow([OUR_NAMESPACE])
    steps += [step for done in each(follow, chains) for step in done]
    return _report(client, steps, check_mode=check_mode)


def _report(client: KubeClient, steps: Sequence[Step], *, check_mode: bool) -> Report:
    outcomes = [step.outcome for step in steps]
    if not check_mode:
        changed = [outcome.ref for outcome in outcomes if outcome.ref.kind == CRDS.kind and outcome.action.is_change]
        outcomes += _await_established(client, changed)
    return Report(tuple(outcomes), (*client.warnings, *(warning for step in steps for warning in step.warnings)))


def _await_established(client: KubeClient, refs: Sequence[Ref]) -> Iterator[Outcome]:
    """Waits until each CRD is served, and yields a failure for each that is not."""

    def is_served(ref: Ref) -> bool:
        return is_established(client.get(CRDS, "", ref.name))

    for ref in refs:
        try:
            if not wait_until(partial(is_served, ref), client.timeout):
                advice = f"See `kubectl describe crd {ref.name}`."
                raise KeelsonError(f"It is not served after {client.timeout:g} s. {advice}")
        except KeelsonError as error:
            yield Outcome.failure(ref, error)
