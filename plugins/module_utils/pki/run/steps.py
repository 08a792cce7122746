"""Does on a host what a call asks.

A packed module compiles all that it imports, on each call. So each step imports what only it needs.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core import records
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref, Report
from ..config.settings import Settings, parse_settings
from ..model.calls import (
    Entering,
    Files,
    Joining,
    Locking,
    Nothing,
    Offers,
    Question,
    Retiring,
    Signed,
    SignerSetup,
    Signing,
    Step,
    Text,
    Turn,
)
from ..model.plans import HostPlan
from ..model.restarts import ClusterPlan, PodRestarts
from ..model.stored import JoinState


@dataclass(frozen=True, repr=False)
class _Context:
    """What comes with every call."""

    host: str
    settings: Settings
    options: Mapping[str, Any]
    is_dry: bool


def perform(options: Mapping[str, Any], *, is_dry: bool) -> Report:
    """Takes the options of the module `pki_step`. What the controller needs next is the value `reply`."""
    step = Step[options["step"]]
    if is_dry and step not in _ALSO_IN_A_DRY_RUN:
        raise KeelsonError("This step cannot run in check mode, which ends at the plan.")
    context = _Context(options["host"], parse_settings(options["settings"]), options, is_dry)
    shape, work = _STEPS[step]
    return work(context, records.load(shape, options["content"] or {}))


def _replying(reply: object, report: Report | None = None) -> Report:
    return replace(report or Report(), values={"reply": records.dump(reply)})


def _lock(context: _Context, locking: Locking) -> Report:
    from ..authority.lock import take_lease

    return _replying(take_lease(context.settings.folder_spec, locking.ours, locking.dead))


def _unlock(context: _Context, locking: Locking) -> Report:
    from ..authority.lock import release_lease

    release_lease(context.settings.folder_spec, locking.ours)
    return Report()


def _with_inspection(context: _Context, report: Report | None = None) -> Report:
    from ..host.inspect import inspect

    inspection = inspect(context.settings)
    if context.options["asks_servers"]:
        from ..restart.health import with_server_facts

        inspection = with_server_facts(inspection, context.settings.restart_plan)
    return _replying(inspection, report)


def _ask(context: _Context, question: Question) -> Report:
    from ..cluster.work import ask_cluster

    return _replying(ask_cluster(question, context.settings))


def _search(context: _Context, retiring: Retiring) -> Report:
    from ..host.search import search

    return _replying(search(context.settings, retiring))


def _prove(context: _Context, message: Offers) -> Report:
    from ..restart.refusals import require_refusals

    return require_refusals(replace(context.settings.restart_plan, host=context.host), message.offers)


def _tidy(context: _Context, message: Files) -> Report:
    from ..host.folder import Folder

    for file in message.files:
        Folder(context.settings.folder_spec).remove(file)
    return Report(tuple(Outcome(Ref("File", context.host, file), Action.DELETED) for file in message.files))


def _export_keys(context: _Context, receiver: Text) -> Report:
    from ..authority.backup import export_sealed

    return _replying(Text(export_sealed(context.settings, receiver.text)))


def _offer_key(context: _Context, _nothing: Nothing) -> Report:
    from ..authority.backup import offer_transport_key

    return _replying(Text(offer_transport_key(context.settings)))


def _restore(context: _Context, sealed: Text) -> Report:
    from ..authority.backup import restore_sealed

    return Report(tuple(restore_sealed(context.settings, sealed.text, context.host)))


def _enter_stage(context: _Context, entering: Entering) -> Report:
    from ..authority.rotation_state import enter_stages

    return _with_inspection(context, Report(tuple(enter_stages(entering))))


def _request(_context: _Context, host_plan: HostPlan) -> Report:
    from ..host.request import request

    return _replying(request(host_plan))


def _sign(_context: _Context, signing: Signing) -> Report:
    from ..authority.sign import sign

    signed = Signed({}, {})
    for host, request in signing.requests.items():
        try:
            signed.bundles[host] = sign(signing.host_plans[host], request)
        except KeelsonError as error:
            signed.refusals[host] = str(error)
    return _replying(signed)


def _install(context: _Context, turn: Turn) -> Report:
    from ..host.install import install

    return install(turn.host_plan, turn.signed, context.settings.persisted_variables) if turn.signed else Report()


def _take_turn(context: _Context, turn: Turn) -> Report:
    if turn.restart_plan is None:  # A bootstrap ends here.
        return _install(context, turn)

    from ..restart.restarts import HostRestarts

    restarts = HostRestarts(replace(turn.restart_plan, commands=context.settings.restart_plan.commands))
    if turn.signed:
        restarts.before_change(turn.host_plan)
    outcomes = _install(context, turn).outcomes
    if all(outcome.action is not Action.FAILED for outcome in outcomes):
        outcomes += restarts.run().outcomes
    return _with_inspection(context, Report(outcomes))


def _check(context: _Context, _nothing: Nothing) -> Report:
    from ..restart.health import check_servers

    return check_servers(replace(context.settings.restart_plan, host=context.host))


def _renew_tokens(context: _Context, old_key_id: Text) -> Report:
    from ..restart.tokens import renew_tokens

    return renew_tokens(replace(context.settings.restart_plan, host=context.host), old_key_id.text)


def _restart_proxy(context: _Context, pod_restarts: PodRestarts) -> Report:
    from ..cluster.kube_proxy import restart_kube_proxy

    return restart_kube_proxy(context.settings.restart_plan, pod_restarts)


def _work_on_cluster(context: _Context, cluster_plan: ClusterPlan) -> Report:
    from ..cluster.work import finish_roll

    return finish_roll(cluster_plan, context.settings)


def _join(context: _Context, joining: Joining) -> Report:
    from ..cfssl.join import Trust, join
    from ..cfssl.renewer import install_renewer

    join_state = JoinState(context.host, json.dumps(context.options["settings"], sort_keys=True), joining.signer)
    trust = Trust(joining.pins, joining.trusts_on_first_use)
    report = join(join_state, context.options.get("token") or "", trust, check_mode=context.is_dry)
    outcomes = report.outcomes
    if joining.renewer:
        outcomes += (install_renewer(Path(joining.renewer), context.host, check_mode=context.is_dry),)
    folder = Path(context.settings.root, context.settings.folder_spec.prefix)
    return Report(outcomes, report.warnings, {**report.values, "records": str(folder), "python": sys.executable})


def _prepare_signer(context: _Context, setup: SignerSetup) -> Report:
    from ..cfssl.server import prepare_signer

    file, token = Path(setup.token_file), context.options.get("token")
    return prepare_signer(context.settings, file, token, generate=setup.generates_token, check_mode=context.is_dry)


_STEPS: dict[Step, tuple[type, Callable[[_Context, Any], Report]]] = {
    Step.LOCK: (Locking, _lock),
    Step.UNLOCK: (Locking, _unlock),
    Step.INSPECT: (Nothing, lambda context, _nothing: _with_inspection(context)),
    Step.ASK: (Question, _ask),
    Step.SEARCH: (Retiring, _search),
    Step.PROVE: (Offers, _prove),
    Step.TIDY: (Files, _tidy),
    Step.BACK_UP: (Text, _export_keys),
    Step.OFFER_KEY: (Nothing, _offer_key),
    Step.RESTORE: (Text, _restore),
    Step.ENTER_STAGE: (Entering, _enter_stage),
    Step.REQUEST: (HostPlan, _request),
    Step.SIGN: (Signing, _sign),
    Step.TURN: (Turn, _take_turn),
    Step.CHECK: (Nothing, _check),
    Step.RENEW_TOKENS: (Text, _renew_tokens),
    Step.RESTART_PROXY: (PodRestarts, _restart_proxy),
    Step.CLUSTER: (ClusterPlan, _work_on_cluster),
    Step.JOIN: (Joining, _join),
    Step.PREPARE_SIGNER: (SignerSetup, _prepare_signer),
}
_ALSO_IN_A_DRY_RUN = {Step.INSPECT, Step.ASK, Step.SEARCH, Step.BACK_UP, Step.JOIN, Step.PREPARE_SIGNER}
