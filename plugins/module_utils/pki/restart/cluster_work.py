"""Does a control plane's work on its running cluster: before a stage of a rotation, and after the hosts' turns."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref, Report
from ..cluster.api import admin_api
from ..cluster.check import check_cluster
from ..cluster.dependants import find_dependants
from ..cluster.pods import restart_pods
from ..cluster.publish import await_root_cas, publish
from ..config.settings import Settings
from ..model.facts import ClusterFacts
from ..model.layout import APISERVER, ETCD
from ..model.restarts import ClusterPlan
from ..planning.phases import Question
from .health import Health, probe_server

_ASKING_SECONDS = 10  # Another control plane may answer, so one that is down is not waited for.


def ask_cluster(question: Question, settings: Settings) -> ClusterFacts:
    if question is not Question.HEALTH:
        api = admin_api(settings, _ASKING_SECONDS)
        return ClusterFacts(dependants=find_dependants(api, awaits_heartbeats=question is Question.HEARTBEATS))
    health = Health(settings.restart_plan)
    servers = [name for name in (ETCD, APISERVER) if name in settings.restart_plan.probes]
    return ClusterFacts(unhealthy_servers=tuple(name for name in servers if not health.is_healthy(name)))


def finish_roll(cluster_plan: ClusterPlan, settings: Settings) -> Report:
    """Publishes the trusted CAs, restarts the pods that are due, and then checks the cluster."""
    seconds = settings.restart_plan.timeout
    address = _first_listening(cluster_plan.api_servers, Path(settings.root))
    if not (address or cluster_plan.must_run):
        return Report(warnings=("The cluster itself was not checked, since none of its API servers listens.",))
    outcomes: list[Outcome] = []
    try:
        api = admin_api(settings, seconds, address)
        if cluster_plan.trusted:
            outcomes += publish(api, cluster_plan)
            await_root_cas(api, cluster_plan.trusted, seconds)
        if cluster_plan.pod_restarts:
            outcomes += restart_pods(api, cluster_plan.pod_restarts, seconds)
        checked = check_cluster(api, cluster_plan, seconds)
    except KeelsonError as error:
        checked = Report((Outcome.failure(Ref("Cluster", "", settings.node_name), error),))
    return Report((*outcomes, *checked.outcomes), checked.warnings)


def _first_listening(addresses: Iterable[str], root: Path) -> str:
    return next((address for address in addresses if probe_server(APISERVER, address, root, None).is_listening), "")
