"""Turns one phase of one cluster into rounds of calls. This order is what makes a renewal and a rotation safe."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ...core.outcomes import Action, Outcome, Ref
from ..model.calls import Call, Entering, Files, Offers, Question, Retiring, Round, Schedule, Signing, Step, Text, Turn
from ..model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER
from ..model.plans import HostPlan
from ..model.restarts import NodeChoice, PodRestarts
from ..model.stored import Stage
from ..x509.certificates import public_id
from .cluster_plan import old_token_key, outlook, plan_cluster_work, plan_pod_restarts
from .clusters import Host
from .drop_proof import offers, spent_probes
from .phases import Work
from .rotation import check_names, next_stages
from .rotation_guards import breaks_pods_by_signing, pods_due_since
from .situation import Situation


def schedule(situation: Situation) -> Schedule:
    work = situation.phase.work
    if situation.phase.stage:
        check_names(situation)
    if situation.is_dry and work not in _ALSO_IN_A_DRY_RUN:
        return {}
    return _SCHEDULERS[work](situation)


def _issue(situation: Situation) -> Schedule:
    """Gives all hosts their files at once, since nothing restarts."""
    plans = _with_work(situation)
    turns = {host: Call(Step.TURN, Turn(plans[host], None), foretold=plans[host].outcomes) for host in plans}
    return _signed_and_installed(situation, {(Step.TURN, 0): turns})


def _with_work(situation: Situation) -> dict[str, HostPlan]:
    return {host: replace(plan, warnings=()) for host, plan in situation.host_plans.items() if plan.has_work}


def _catch_up(situation: Situation) -> Schedule:
    """Mends what has happened since the first command, such as a renewal by kubeadm or an upgrade of ours."""
    is_waiting = situation.rotations_at(Stage.SIGN) and not situation.rotations_at(Stage.DROP)
    return _roll_out(situation) if is_waiting and situation.is_whole else {}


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
    return Call(
        Step.TURN, Turn(replace(host_plan, warnings=()), restart_plan), earlier, (*host_plan.outcomes, *foretold)
    )


def _signed_and_installed(situation: Situation, turns: Schedule) -> Schedule:
    """Has every certificate signed before the first turn, so that a failure to sign leaves no host changed."""
    if situation.is_dry:
        calls = {host: call for calls in turns.values() for host, call in calls.items()}
        return {(Step.FORETELL, 0): {host: Call(Step.FORETELL, foretold=calls[host].foretold) for host in calls}}
    plans = _with_work(situation)
    return {
        (Step.REQUEST, 0): {host: Call(Step.REQUEST, host_plan) for host, host_plan in plans.items()},
        (Step.SIGN, 0): {situation.cluster.authority.name: Call(Step.SIGN, Signing(plans))} if plans else {},
        **turns,
    }


def _check(situation: Situation) -> Schedule:
    """Checks the servers and then the cluster, also after no change, since an earlier run's check may have failed."""
    # An API server tells of all kubelets at once, so only without one is each worker called.
    hosts = [host for host in situation.hosts if host.is_server or not situation.api_servers]
    checked = tuple(host.name for host in hosts if situation.restart_plans[host.name].probes)
    rounds: Schedule = {(Step.CHECK, 0): dict.fromkeys(checked, Call(Step.CHECK))}
    if old_key_id := old_token_key(situation):
        kubelets = [host.name for host in situation.hosts if host.settings.node_name]
        rounds[Step.RENEW_TOKENS, 0] = dict.fromkeys(kubelets, Call(Step.RENEW_TOKENS, Text(old_key_id), checked))
    pod_restarts = plan_pod_restarts(situation)
    rounds |= _kube_proxy_in_batches(situation, pod_restarts, _nodes_that_were_cut_off(situation, pod_restarts))
    return rounds | _on_the_cluster(situation, pod_restarts) | _prove_the_drop(situation) | _tidy(situation)


def _nodes_that_were_cut_off(situation: Situation, pod_restarts: PodRestarts) -> Collection[str]:
    """Returns the Nodes whose Services may not work, since their kube-proxy had no API server to ask."""
    was_outage = situation.api_servers and all(
        host.was_down for host in situation.hosts if host.name in situation.api_servers
    )
    return situation.nodes.checked if was_outage else pod_restarts.rejoined


def _prove_the_drop(situation: Situation) -> Schedule:
    """The API servers come first, since one that still trusts an old CA would hand it to the others again."""
    if not situation.is_whole:
        return {}
    first: Round = {}
    last: Round = {}
    for host in situation.hosts:
        due = list(offers(host, situation))
        delegating = tuple(offer for offer in due if offer.component in (CONTROLLER_MANAGER, SCHEDULER))
        if others := tuple(offer for offer in due if offer not in delegating):
            first[host.name] = Call(Step.PROVE, Offers(others))
        if delegating:
            last[host.name] = Call(Step.PROVE, Offers(delegating), after=tuple(situation.api_servers))
    return {(Step.PROVE, 0): first, (Step.PROVE_DELEGATING, 0): last}


def _tidy(situation: Situation) -> Schedule:
    spent = {host.name: spent_probes(host, situation) for host in situation.hosts}
    return {(Step.TIDY, 0): {host: Call(Step.TIDY, Files(files)) for host, files in spent.items() if files}}


def _restart_pods(situation: Situation) -> Schedule:
    """Restarts the pods that may know only the old keys: kube-proxy's on a few nodes at a time, and then the others."""
    due_since = pods_due_since(situation)
    is_early = situation.phase.stage is Stage.TRUSTED and not breaks_pods_by_signing(situation)
    if is_early or not situation.is_whole or not any(map(situation.rotations_at, (Stage.TRUSTED, Stage.SIGN))):
        return {}
    pod_restarts = plan_pod_restarts(situation, due_since)
    nodes = situation.nodes.checked if due_since and situation.api_servers else ()
    return _kube_proxy_in_batches(situation, pod_restarts, nodes) | _on_the_cluster(situation, pod_restarts)


def _kube_proxy_in_batches(situation: Situation, pod_restarts: PodRestarts, nodes: Collection[str]) -> Schedule:
    chosen = set(nodes) & set(situation.nodes.checked)
    hosts = [host.name for host in situation.hosts if host.settings.node_name in chosen]
    message = replace(pod_restarts, written_at={}, nodes=NodeChoice())  # Each node judges only its own kube-proxy.
    rounds: Schedule = {}
    earlier: tuple[str, ...] = ()
    for number, first in enumerate(range(0, len(hosts), pod_restarts.batch), start=1):
        batch = tuple(hosts[first : first + pod_restarts.batch])
        rounds[Step.RESTART_PROXY, number] = dict.fromkeys(batch, Call(Step.RESTART_PROXY, message, earlier))
        earlier = batch
    return rounds


def _ask(situation: Situation) -> Schedule:
    """Asks what the guards of a stage need, and which aggregated API servers work before anything changes."""
    question, rounds = _question(situation), {}
    hosts = [host for host in situation.hosts if host.name in situation.api_servers]  # A refused one is not among them.
    if question and hosts:
        asked = min(hosts, key=lambda host: APISERVER in host.found.unhealthy_servers)
        rounds[Step.ASK, 0] = {asked.name: Call(Step.ASK, question)}
    if question and question.retiring:
        rounds[Step.SEARCH, 0] = dict.fromkeys(situation.host_plans, Call(Step.SEARCH, question.retiring))
    return rounds


def _question(situation: Situation) -> Question | None:
    stage = situation.phase.stage
    if stage is Stage.SIGN:
        return Question(of_pods=True) if breaks_pods_by_signing(situation) else None
    if stage is Stage.DROP:
        return Question(of_pods=True, retiring=_retiring(situation)) if situation.rotations_at(Stage.SIGN) else None
    if situation.is_dry or not (stage is Stage.TRUST or situation.behind):
        return None
    return Question()


def _retiring(situation: Situation) -> Retiring:
    """Leaves out an old key that another trust root shares, since all that depends on it goes on working."""
    in_use = {root.key_id for root in situation.roots.values()}
    signing = situation.rotations_at(Stage.SIGN)
    old = {name: rotation.old for name, rotation in signing.items() if public_id(rotation.old) not in in_use}
    return Retiring(old, {name: signing[name].new for name in old})


def _enter(situation: Situation) -> Schedule:
    authority, stages = situation.cluster.authority.name, next_stages(situation)
    rounds: Schedule = {}
    # A command starts with a backup, also since an earlier run may have been killed just before its own.
    if situation.phase.stage in (Stage.TRUST, Stage.DROP):
        rounds[Step.BACK_UP, 0] = {authority: Call(Step.BACK_UP)}
    if not stages:
        return rounds
    entering = Entering(situation.host_plans[authority].authority, stages, api_services=situation.api_services)
    foretold = (*entering.outcomes, *outlook(situation, stages))
    if situation.is_dry:
        return rounds | {(Step.FORETELL, 0): {authority: Call(Step.FORETELL, foretold=foretold)}}
    return rounds | _recorded(entering, foretold)


def _note_signed(situation: Situation) -> Schedule:
    """Records from when on every new token is the new key's. A pod that started earlier may have read an old one."""
    names = tuple(name for name, rotation in situation.rotations_at(Stage.SIGN).items() if not rotation.signed_at)
    if not names or situation.behind or not situation.is_whole:
        return {}
    return _recorded(Entering(situation.host_plans[situation.cluster.authority.name].authority, {}, signed=names), ())


def _recorded(entering: Entering, foretold: tuple[Outcome, ...]) -> Schedule:
    """Changes the authority's record, and backs it up before any host depends on it."""
    return {
        (Step.ENTER_STAGE, 0): {entering.authority.host: Call(Step.ENTER_STAGE, entering, foretold=foretold)},
        (Step.BACK_UP_STAGE, 0): {entering.authority.host: Call(Step.BACK_UP)},
    }


def _on_the_cluster(situation: Situation, pod_restarts: PodRestarts | None) -> Schedule:
    """Gives the work through the API to the first control plane that can be asked, once all hosts have finished."""
    if not situation.api_servers:
        return {}
    call = Call(Step.CLUSTER, plan_cluster_work(situation, pod_restarts), after=tuple(situation.host_plans))
    return {(Step.CLUSTER, 0): {next(iter(situation.api_servers)): call}}


_SCHEDULERS: dict[Work, Callable[[Situation], Schedule]] = {
    Work.ISSUE: _issue,
    Work.ROLL_OUT: _roll_out,
    Work.CATCH_UP: _catch_up,
    Work.CHECK: _check,
    Work.ASK: _ask,
    Work.ENTER: _enter,
    Work.NOTE_SIGNED: _note_signed,
    Work.RESTART_PODS: _restart_pods,
    Work.TIDY: _tidy,
}
_ALSO_IN_A_DRY_RUN = {Work.ISSUE, Work.ROLL_OUT, Work.CATCH_UP, Work.ASK, Work.ENTER}
