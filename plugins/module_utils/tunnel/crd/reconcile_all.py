"""Reconciles every CloudflareTunnel resource. All are planned first, so that none can take what another has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from threading import Lock
from typing import Any

from ...cloudflare.client import CloudflareClient
from ...cloudflare.options import AccountLogin, Api
from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.notices import Code
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.results import within
from ...core.text import listed
from ...core.threads import each, map_catching_errors
from ...kube.client import KubeClient, connect
from ...kube.errors import NotServedError
from ...kube.resources import SECRETS, Object
from ...kube.status import write_status
from ..dns.account import Account
from ..observe import Clients
from ..reconcile import Prepared, Reconciled, carry_out, prepare
from ..spec.desired import TaskChoices
from ..spec.ownership import identify
from .finalizer import barred_teardowns, is_deleted, is_orphaning, set_finalizer, teardowns_over
from .parse import Runner, login_in, spec_of, token_secret_of
from .schema import TUNNELS

_HEALTH_BYTES = 50_000


def reconcile_resources(params: Mapping[str, Any], environ: Mapping[str, str], *, check_mode: bool) -> Report:
    api, finalizer = Api.of_task(params), params["finalizer"]
    with ExitStack() as stack:
        kube = stack.enter_context(connect(params, environ, read_only=check_mode))
        consents = (Consent.parse(name, params[name]) for name in ("allow_container_overrides", "replace_catch_all"))
        runner = Runner(identify(kube, params["cluster_id"]), TaskChoices.parse(params), *consents)
        try:
            objects = kube.list_all(TUNNELS, params["namespace"] or "", params["label_selector"] or "")
        except NotServedError as error:
            if not check_mode:
                raise
            unsure = Code.TUNNEL_DRY_RUN_UNSURE.notice(f"Which CloudflareTunnels there will be is unknown. {error}")
            return Report(warnings=(unsure,), values={"tunnels": []})
        resources = {TUNNELS.ref(obj): obj for obj in objects}
        run = _Run(kube, runner, _accounts(api, stack, check_mode=check_mode), bool(finalizer), check_mode)
        plans, postponed = _plan_all(run, resources, params["max_teardowns"])
        outcomes = list(chain.from_iterable(each(lambda ref: run.finish(resources[ref], plans[ref]), plans)))
        if finalizer is False:
            for ref, resource in resources.items():
                if released := run.hold(resource, held=False):
                    outcomes += released
                    postponed.pop(ref, None)
    prepared = _prepared_among(plans)
    warnings = (*kube.warnings, *chain.from_iterable(tunnel.plan.warnings for tunnel in prepared.values()))
    return Report((*outcomes, *postponed.values()), warnings, {"tunnels": within(_HEALTH_BYTES, _health(prepared))})


def _plan_all(
    run: _Run, resources: Mapping[Ref, Object], max_teardowns: int
) -> tuple[dict[Ref, Any], dict[Ref, Outcome]]:
    """Returns a plan or an error for each resource to act on, and an outcome for each teardown that must wait."""
    postponed = barred_teardowns(run.kube, resources, enabled=run.finalizer)
    due = [ref for ref in resources if ref not in postponed]
    plans = map_catching_errors(lambda ref: run.prepare(resources[ref]), due)
    plans.update(_rivalries(_prepared_among(plans)))
    ready = [resources[ref] for ref in _prepared_among(plans)]
    postponed.update(teardowns_over(max_teardowns, ready, run.runner.policy.allow_removal))
    return {ref: plan for ref, plan in plans.items() if ref not in postponed}, postponed


def _prepared_among(plans: Mapping[Ref, object]) -> dict[Ref, Prepared]:
    return {ref: plan for ref, plan in plans.items() if isinstance(plan, Prepared)}


def _health(plans: Mapping[Ref, Prepared]) -> Iterator[dict[str, Any]]:
    for ref, prepared in plans.items():
        tunnel = prepared.seen.tunnel
        if prepared.spec.present:
            yield {"name": ref.path, "id": tunnel and tunnel.id, "status": tunnel and tunnel.status}


def _accounts(api: Api, stack: ExitStack, *, check_mode: bool) -> Callable[[AccountLogin], Account]:
    known: dict[AccountLogin, Account] = {}
    lock = Lock()

    def account(login: AccountLogin) -> Account:
        with lock:
            if login not in known:
                known[login] = Account(stack.enter_context(closing(CloudflareClient(api, login, read_only=check_mode))))
            return known[login]

    return account


def _rivalries(plans: Mapping[Ref, Prepared]) -> dict[Ref, KeelsonError]:
    """Refuses resources that claim the same hostname or tunnel, except for one that has it already."""
    claims: dict[str, list[Ref]] = defaultdict(list)
    for ref, prepared in plans.items():
        if not prepared.plan.failures:
            tunnel = prepared.seen.tunnel
            for claim in (*prepared.spec.hostnames, *([f"tunnel {tunnel.id}"] if tunnel else [])):
                claims[f"{claim} in account {prepared.seen.account_id}"].append(ref)
    return {
        ref: KeelsonError(f"{listed(other.path for other in refs)} all claim {claim}. Keep it for one of them.")
        for claim, refs in claims.items()
        for ref in refs
        if len(refs) > 1
        and not (plans[ref].plan.records and not any(step.operations for step in plans[ref].plan.records))
    }


@dataclass(frozen=True)
class _Run:
    kube: KubeClient
    runner: Runner
    account: Callable[[AccountLogin], Account]
    finalizer: bool
    check_mode: bool

    def prepare(self, resource: Object) -> Prepared:
        ref = token_secret_of(resource)
        secret = self.kube.get(SECRETS, ref.namespace, ref.name)
        login = login_in(ref, secret)
        spec = spec_of(resource, secret or {}, self.runner)
        return prepare(spec, Clients(self.account(login), self.kube, self.check_mode))

    def hold(self, resource: Object, *, held: bool) -> list[Outcome]:
        return set_finalizer(self.kube, resource, held=held, check_mode=self.check_mode)

    def finish(self, resource: Object, prepared: Prepared | KeelsonError) -> list[Outcome]:
        ref, outcomes = TUNNELS.ref(resource), []
        if isinstance(prepared, KeelsonError):
            return [Outcome.failure(ref, prepared)]
        if prepared.plan.failures:
            return [Outcome.failure(ref, f"{f.ref}: {' '.join(f.reasons)}") for f in prepared.plan.failures]
        if is_orphaning(resource, prepared.seen.objects.values()):
            return self.hold(resource, held=False)
        if self.finalizer:  # It is set before anything exists that it would have to remove.
            outcomes = self.hold(resource, held=True)
            if any(outcome.action is Action.FAILED for outcome in outcomes):
                return outcomes
        done = carry_out(prepared, ref)
        outcomes += done.outcomes
        if is_deleted(resource):
            return outcomes if done.failures else outcomes + self.hold(resource, held=False)
        try:
            if self._report(resource, prepared, done):
                reasons = ("its status records the tunnel and its connections",)
                outcomes.append(Outcome(ref, Action.UPDATED, reasons, is_status_only=True))
        except KeelsonError as error:
            outcomes.append(Outcome.failure(ref, f"Its status was not written. {error}"))
        return outcomes

    def _report(self, resource: Object, prepared: Prepared, done: Reconciled) -> bool:
        tunnel = done.tunnel
        if tunnel is None:
            return self.check_mode
        connections = [
            {
                "connectorID": edge.connector_id,
                "created": edge.started_at[:19] + "Z",  # Kubernetes keeps whole seconds
                "architecture": edge.architecture,
                "version": edge.version,
                "originIP": edge.origin_ip,
                "edge": edge.edge,
            }
            for edge in prepared.clients.account.tunnels.connections(tunnel)
        ]

        def status_of(obj: Object) -> Object:
            return {**(obj.get("status") or {}), "tunnelID": tunnel.id, "connections": connections}

        if self.check_mode:
            return status_of(resource) != resource.get("status")
        return write_status(self.kube, TUNNELS, resource, status_of)
