"""Says whether a tunnel's connector serves, and waits for it. All the waits of one tunnel share one `wait_timeout`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..cloudflare.tunnels import RunningConnector, Tunnel
from ..core.document import at
from ..core.progress import tell
from ..core.waiting import Deadline
from ..kube.resources import DEPLOYMENTS, Object
from ..kube.rollouts import has_old_pods, is_observed, is_rolled_out
from .observe import Clients
from .spec.desired import Spec


class Readiness:
    def __init__(self, spec: Spec, clients: Clients) -> None:
        self._spec, self._clients = spec, clients
        self._deadline = Deadline(spec.policy.wait_timeout)
        waited = f"within {spec.policy.wait_timeout:g} s"
        self.not_ready = f"No connector was ready and connected {waited}. {_where_to_look(spec)}, and run again."
        self.not_live = f"Not every connector had its rules {waited}. See the connectors' logs for why, and run again."

    def wait_for(self, what: str, condition: Callable[[], bool]) -> bool:
        while not condition():
            tell(f"The tunnel {self._spec.owner.label} waits for {what}, for {self._deadline.remaining:.0f} s more.")
            if not self._deadline.pause():
                return False
        return True

    def serves(self, tunnel: Tunnel, *, ask_cloudflare: bool = False) -> bool:
        """Our readiness probe passes only with a connection to the edge. Without it, Cloudflare has to be asked."""
        connector = self._spec.connector
        trusts_probe = connector is not None and not connector.args and not ask_cloudflare

        def is_serving() -> bool:
            deployment = self._deployment()
            if connector and not (deployment and deployment["spec"]["replicas"] and is_rolled_out(deployment)):
                return False
            return trusts_probe or bool(self._clients.account.tunnels.running(tunnel))

        return self.wait_for("its connector", is_serving)

    def has_no_old_pods(self) -> bool:
        def are_gone() -> bool:
            deployment = self._deployment()
            return not deployment or deployment["metadata"]["generation"] == 1 or is_rolled_out(deployment)

        return self.wait_for("its old pods to go", are_gone)

    def runs_version(self, tunnel: Tunnel, version: int, *, is_strict: bool) -> bool:
        tunnels = self._clients.account.tunnels
        return self.wait_for("its new rules", lambda: all_have(version, tunnels.running(tunnel), is_strict=is_strict))

    def _deployment(self) -> Object | None:
        connector = self._spec.connector
        return self._clients.cluster.get(DEPLOYMENTS, connector.namespace, connector.name) if connector else None


def all_have(version: int, connectors: Sequence[RunningConnector], *, is_strict: bool) -> bool:
    """Where an Access check depends on it, a connector that reports no version counts as out of date."""
    unreported = 0 if is_strict else version
    versions = (connector.config_version for connector in connectors)
    return all((unreported if reported is None else reported) >= version for reported in versions)


def outage_of(spec: Spec, tunnel: Tunnel, running: Sequence[RunningConnector], deployment: Object | None) -> str | None:
    """Returns what is wrong with a connector that this run leaves as it is, with the fix."""
    has_served = tunnel.status == "down"
    if not spec.must_serve or not (has_served or spec.awaits_connector):
        return None
    if not running:
        cause = "Its connectors have gone" if has_served else "No connector has connected"
        cause += ", so its hostnames serve nothing."
    elif deployment and not at(deployment, "status.availableReplicas"):
        cause = "None of its connector's pods is ready."
    elif deployment and (has_old_pods(deployment) or not is_observed(deployment)):
        cause = "Its connector's new pods have not taken over."
    else:
        return None
    return f"{cause} {_where_to_look(spec)}, or add {spec.owner.label} to `allow_unserved`."


def _where_to_look(spec: Spec) -> str:
    if spec.connector is None:
        return "Start cloudflared"
    return f"See `kubectl -n {spec.connector.namespace} describe deployment {spec.connector.name}` and the pods' logs"
