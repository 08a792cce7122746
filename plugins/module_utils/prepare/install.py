"""Puts the sync into a cluster and waits until it has taken a pass, or takes it out again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.outcomes import Action, Outcome, Report
from ..core.progress import tell
from ..core.waiting import wait_until
from ..kube.client import KubeClient
from ..kube.resources import Object
from ..kube.rollouts import is_rolled_out
from ..kube.steps import Step, converge
from .accounts import NAMESPACE, OUR_NAMESPACE, Wanted
from .agent import NAME, plan_absent, plan_present
from .crds import Definition
from .run import prepare

Plan = Callable[[Wanted, "Object | None"], Step]


def install(
    client: KubeClient,
    definitions: Sequence[Definition],
    objects: Sequence[Wanted],
    seconds: float,
    *,
    check_mode: bool,
) -> Report:
    outcomes = list(prepare(client, definitions, [[OUR_NAMESPACE]], bind_admins=False, check_mode=check_mode).outcomes)
    if not _has_failed(outcomes):
        outcomes += _in_turn(client, objects, plan_present, check_mode=check_mode)
    if not (check_mode or _has_failed(outcomes)):
        outcomes += _await_first_pass(client, objects[-1], seconds)
    return Report(tuple(outcomes), client.warnings)


def uninstall(client: KubeClient, objects: Sequence[Wanted], *, check_mode: bool) -> Report:
    """Leaves the CRDs, the resources and their Secrets."""
    return Report(tuple(_in_turn(client, reversed(objects), plan_absent, check_mode=check_mode)), client.warnings)


def _in_turn(client: KubeClient, objects: Iterable[Wanted], plan: Plan, *, check_mode: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for wanted in objects:
        step = converge(client, wanted.resource, wanted.ref, partial(plan, wanted), check_mode=check_mode)
        outcomes.append(step.outcome)
        if _has_failed(outcomes):
            break
    return outcomes


def _await_first_pass(client: KubeClient, deployment: Wanted, seconds: float) -> list[Outcome]:
    def is_ready() -> bool:
        tell(f"Waiting for the first pass of {deployment.ref}.")
        live = client.get(deployment.resource, deployment.namespace, deployment.name)
        return live is not None and is_rolled_out(live)

    try:
        if not wait_until(is_ready, seconds):
            look = f"`kubectl -n {NAMESPACE} describe pods` and `kubectl -n {NAMESPACE} logs deployment/{NAME}`"
            raise KeelsonError(f"Its pod has not taken a pass within {seconds:g} s. See {look}.")
    except KeelsonError as error:
        return [Outcome.failure(deployment.ref, error)]
    return []


def _has_failed(outcomes: Iterable[Outcome]) -> bool:
    return any(outcome.action is Action.FAILED for outcome in outcomes)


def read_ca(name: str) -> str:
    path = Path(name).expanduser()
    with explain_os_errors("read", path):
        text = path.read_text("utf-8-sig", "replace")
    if "PRIVATE KEY" in text:
        raise KeelsonError(f"{path} also holds a private key, which must not go into a ConfigMap. Name the CA alone.")
    return text
