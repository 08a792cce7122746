"""Does a control plane's work on its running cluster: before a stage of a rotation, and after the hosts' turns."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref, Report
from ..config.settings import Settings
from ..model.calls import Question
from ..model.facts import CaDependants
from ..model.restarts import ClusterPlan
from .aggregated import check_api_services, working_api_services
from .api import admin_api
from .check import check_cluster
from .dependants import find_dependants
from .pods import restart_pods
from .publish import await_root_cas, forget_dropped_cas, publish

_ASKING_SECONDS = 10


def ask_cluster(question: Question, settings: Settings) -> CaDependants:
    """A cluster that gives no answer may be the very thing that the run is to mend, so that is an answer too."""
    try:
        api = admin_api(settings, _ASKING_SECONDS)
        dependants = (
            find_dependants(api, question.retiring) if question.of_pods else CaDependants((), {}, is_whole=False)
        )
        working = [name for name, works in working_api_services(api).items() if works]
    except KeelsonError as error:
        return CaDependants((), {}, is_whole=question.of_pods, problem=str(error))
    return replace(dependants, api_services=tuple(working))


def finish_roll(cluster_plan: ClusterPlan, settings: Settings) -> Report:
    outcomes: list[Outcome] = []
    try:
        outcomes.extend(_work(cluster_plan, settings))  # An error leaves what came before it in the list.
    except KeelsonError as error:
        outcomes.append(Outcome.failure(Ref("Cluster", "", settings.node_name), error))
    return Report(tuple(outcomes))


def _work(cluster_plan: ClusterPlan, settings: Settings) -> Iterator[Outcome]:
    """Publishes the trusted CAs, restarts the pods that are due, and then checks the cluster."""
    seconds = settings.restart_plan.timeout
    apis = [admin_api(settings, seconds, address) for address in cluster_plan.api_servers if _listens(address)]
    if not apis:
        raise KeelsonError("None of its API servers listens. Start them, or correct `pki_ports`.")
    yield from forget_dropped_cas(apis[0], cluster_plan.client_cas)
    if cluster_plan.trusted:
        yield from publish(apis[0], cluster_plan)
        await_root_cas(apis[0], cluster_plan.trusted, seconds)
    if cluster_plan.pod_restarts:
        yield from restart_pods(apis[0], cluster_plan.pod_restarts, seconds)
    yield from check_cluster(apis[0], cluster_plan, seconds)
    for api in apis:  # Each calls the aggregated servers with a certificate of its own.
        if failures := list(check_api_services(api, cluster_plan.api_services, seconds)):
            yield from failures
            return


def _listens(address: str) -> bool:
    server = urlsplit(f"//{address}")
    with suppress(OSError), socket.create_connection((server.hostname, server.port or 0), _ASKING_SECONDS):
        return True
    return False
