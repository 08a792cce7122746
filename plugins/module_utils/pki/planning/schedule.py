"""Turns one phase of one cluster into rounds of calls. This order is what makes a renewal and a rotation safe."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...core.outcomes import Action, Outcome, Ref
from ..model.calls import Call, Entering, Question, Schedule, Signing, Step, Text, Turn
from ..model.layout import KUBELET
from ..model.restarts import PodRestarts
from ..model.stored import Stage
from .cluster_plan import old_token_key, outlook, plan_cluster_work, plan_pod_restarts
from .clusters import Host
from .phases import Work
from .rotation import next_stages
from .situation import Situation


def schedule(situation: Situation) -> Schedule:
    work = situation.phase.work
    if situation.is_dry and work in (Work.CHECK, Work.RESTART_PODS):
        return {}
    return _SCHEDULERS[work](situation)


def _issue(situation: Situation) -> Schedule:
    """Gives all hosts their files at once, since nothing restarts."""
    plans = {host: host_plan for host, host_plan in situation.host_plans.items() if host_plan.has_work}
    turns = {host: Call(Step.TURN, Turn(plans[host], None), foretold=plans[host].outcomes) for host in plans}
    return _signed_and_installed(situation, {(Step.TURN, 0): turns})


def _roll_out(situation: Situation) -> Schedule:
    """Changes the servers one at a time, each only if those before it have finished, and then all other hosts."""
    busy = [host for host in situation.hosts if _needs_a_turn(host, situation)]
    servers = [host for host in busy if host.is_server]
    turns: Schedule = {}
    for position, server in enumerate(servers):
        turns[Step.SERVER_TURN, position + 1] = {server.name: _turn(server, situation, after=servers[:position])}
    turns[Step.TURN, 0] = {host.name: _turn(host, situation, after=servers) for host in busy if not host.is_server}
    return _signed_and_installed(situation, turns)


def _needs_a_turn(host: Host, situation: Situation) -> bool:
    return situation.host_plans[host.name].has_work or bool(host.found.pending) or host.found.has_unfinished_turn


def _turn(host: Host, situation: Situation, after: Sequence[Host]) -> Call:
    host_plan, restart_plan = situation.host_plans[host.name], situation.restart_plans[host.name]
    restarts = [name for name in situation.due_restarts(host) if not restart_plan.is_turned_off(name)]
    foretold = [Outcome(Ref("Action", host.name, name), Action.UPDATED, ("restarts",)) for name in restarts]
    earlier = tuple(server.name for server in after)
    return Call(Step.TURN, Turn(host_plan, restart_plan), earlier, (*host_plan.outcomes, *foretold))


def _signed_and_installed(situation: Situation, turns: Schedule) -> Schedule:
    """Has every certificate signed before the first turn, so that a failure to sign leaves no host changed."""
    if situation.is_dry:
        calls = {host: call for calls in turns.values() for host, call in calls.items()}
        return {(Step.FORETELL, 0): {host: Call(Step.FORETELL, foretold=calls[host].foretold) for host in calls}}
    plans = {host: host_plan for host, host_plan in situation.host_plans.items() if host_plan.has_work}
    return {
        (Step.REQUEST, 0): {host: Call(Step.REQUEST, host_plan) for host, host_plan in plans.items()},
        (Step.SIGN, 0): {situation.cluster.authority.name: Call(Step.SIGN, Signing(plans))} if plans else {},
        **turns,
    }


def _check(situation: Situation) -> Schedule:
    """Checks the servers and then the cluster, also after no change, since an earlier run's check may have failed."""
    # An API server tells of all kubelets at once, so only without one is each worker called.
    hosts = [host for host in situation.hosts if host.is_server or not situation.api_servers]
    checked = [host.name for host in hosts if situation.restart_plans[host.name].probes]
    rounds: Schedule = {(Step.CHECK, 0): dict.fromkeys(checked, Call(Step.CHECK))}
    if situation.phase.stage is Stage.SIGN:  # The new keys have moved to their places on the authority.
        rounds[Step.BACK_UP_STAGE, 0] = {situation.cluster.authority.name: Call(Step.BACK_UP)}
    if old_key_id := old_token_key(situation):
        kubelets = [host.name for host in situation.hosts if host.settings.node_name]
        rounds[Step.RENEW_TOKENS, 0] = dict.fromkeys(kubelets, Call(Step.RENEW_TOKENS, Text(old_key_id), (*checked,)))
    return rounds | _on_the_cluster(situation, None)


def _restart_pods(situation: Situation) -> Schedule:
    """Restarts kube-proxy on a few nodes at a time, and then the other pods."""
    pod_restarts = plan_pod_restarts(situation)
    if pod_restarts is None or not situation.api_servers:
        return {}
    nodes = [host for host, restart_plan in situation.restart_plans.items() if KUBELET in restart_plan.probes]
    rounds: Schedule = {}
    earlier: list[str] = []
    for number, first in enumerate(range(0, len(nodes), pod_restarts.batch), start=1):
        batch = nodes[first : first + pod_restarts.batch]
        rounds[Step.RESTART_PROXY, number] = dict.fromkeys(batch, Call(Step.RESTART_PROXY, pod_restarts, (*earlier,)))
        earlier = batch
    return rounds | _on_the_cluster(situation, pod_restarts)


def _on_the_cluster(situation: Situation, pod_restarts: PodRestarts | None) -> Schedule:
    """Gives the work through the API to the first control plane that can be asked, once all hosts have finished."""
    if not situation.api_servers:
        return {}
    call = Call(Step.CLUSTER, plan_cluster_work(situation, pod_restarts), after=tuple(situation.host_plans))
    return {(Step.CLUSTER, 0): {next(iter(situation.api_servers)): call}}


def _ask(situation: Situation) -> Schedule:
    question = Question(awaits_heartbeats=situation.phase.stage is Stage.DROP)
    return {(Step.ASK, 0): dict.fromkeys(situation.api_servers, Call(Step.ASK, question))}


def _enter(situation: Situation) -> Schedule:
    """Records the next stage, and backs it up before any host depends on it."""
    authority, stages = situation.cluster.authority.name, next_stages(situation)
    rounds: Schedule = {}
    # A command starts with a backup, also since an earlier run may have been killed just before its own.
    if situation.phase.stage in (Stage.TRUST, Stage.DROP):
        rounds[Step.BACK_UP, 0] = {authority: Call(Step.BACK_UP)}
    if not stages:
        return rounds
    foretold = (*(stage.outcome(authority, name) for name, stage in stages.items()), *outlook(situation, stages))
    if situation.is_dry:
        return rounds | {(Step.FORETELL, 0): {authority: Call(Step.FORETELL, foretold=foretold)}}
    entering = Entering(situation.host_plans[authority].authority, stages)
    rounds[Step.ENTER_STAGE, 0] = {authority: Call(Step.ENTER_STAGE, entering, foretold=foretold)}
    rounds[Step.BACK_UP_STAGE, 0] = {authority: Call(Step.BACK_UP)}
    return rounds


_SCHEDULERS: dict[Work, Callable[[Situation], Schedule]] = {
    Work.ISSUE: _issue,
    Work.ROLL_OUT: _roll_out,
    Work.CHECK: _check,
    Work.ASK: _ask,
    Work.ENTER: _enter,
    Work.RESTART_PODS: _restart_pods,
}
