"""Says whether a tunnel's connector serves. It does no I/O."""

from __future__ import annotations

from collections.abc import Sequence

from ...cloudflare.tunnels import RunningConnector, Tunnel
from ...core.document import at
from ...kube.resources import Object
from ..spec.desired import Spec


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
    elif deployment and _is_rolling(deployment):
        cause = "Its connector's new pods have not taken over."
    else:
        return None
    return f"{cause} {where_to_look(spec)}, or add {spec.owner.label} to `allow_unserved`."


def where_to_look(spec: Spec) -> str:
    if spec.connector is None:
        return "Start cloudflared"
    return f"See `kubectl -n {spec.connector.namespace} describe deployment {spec.connector.name}` and the pods' logs"


def _is_rolling(deployment: Object) -> bool:
    status = deployment["status"]
    has_old_pods = status.get("replicas", 0) > status.get("updatedReplicas", 0)
    return bool(has_old_pods or status.get("observedGeneration", 0) < deployment["metadata"]["generation"])
