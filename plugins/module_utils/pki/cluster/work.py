"""Does a control plane's work on its running cluster: before a stage of a rotation, and after the hosts' turns."""

from __future__ import annotations

import socket
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref, Report
from ..config.settings import Settings
from ..model.calls import Question
from ..model.facts import CaDependants
from ..model.restarts import ClusterPlan
from .api import admin_api
from .check import check_cluster
from .dependants import find_dependants
from .pods import restart_pods
from .publish import await_root_cas, publish

_ASKING_SECONDS = 10  # Another control plane may answer, so one that is down is not waited for.


def ask_cluster(question: Question, settings: Settings) -> CaDependants:
    return find_dependants(admin_api(settings, _ASKING_SECONDS), awaits_heartbeats=question.awaits_heartbeats)


def finish_roll(cluster_plan: ClusterPlan, settings: Settings) -> Report:
    """Publishes the trusted CAs, restarts the pods that are due, and then checks the cluster."""
    seconds = settings.restart_plan.timeout
    outcomes: list[Outcome] = []
    try:
        api = admin_api(settings, seconds, _first_listening(cluster_plan.api_servers))
        if cluster_plan.trusted:
            outcomes += publish(api, cluster_plan)
            await_root_cas(api, cluster_plan.trusted, seconds)
        if cluster_plan.pod_restarts:
            outcomes += restart_pods(api, cluster_plan.pod_restarts, seconds)
        checked = check_cluster(api, cluster_plan, seconds)
    except KeelsonError as error:
        checked = Report((Outcome.failure(Ref("Cluster", "", settings.node_name), error),))
    return Report((*outcomes, *checked.outcomes), checked.warnings)


def _first_listening(addresses: Iterable[str]) -> str:
    for address in addresses:
        server = urlsplit(f"//{address}")
        with suppress(OSError), socket.create_connection((server.hostname, server.port or 0), _ASKING_SECONDS):
            return address
    raise KeelsonError("None of its API servers listens. Start them, or correct `pki_ports`.")
