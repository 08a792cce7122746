"""Refuses a host whose clock disagrees with its authority's, since that one dates every certificate."""

from __future__ import annotations

from ...core.errors import KeelsonError
from ..model.restarts import Moment
from .clusters import Cluster, Host

_MAX_SKEW_SECONDS = 240  # Certificates are dated five minutes back.


def clock_offset(host_time: float, asked_at: float, answered_at: float) -> int:
    """Returns how far a host's time lies outside the span in which, by the controller's clock, it was read."""
    return int(host_time - min(max(host_time, asked_at), answered_at))


def moment_in(cluster: Cluster, authority_time: int) -> Moment:
    """Relates a time to each Node's clock. A skew too small to be refused can make an old pod look new."""
    leads = {host.settings.node_name: host.clock_offset - cluster.authority.clock_offset for host in cluster.hosts}
    return Moment(authority_time, {node: lead for node, lead in leads.items() if node and lead})


def check_authority_clock(cluster: Cluster) -> None:
    """Refuses an authority whose clock neither the controller nor every other machine of the cluster confirms."""
    authority = cluster.authority
    others = [host for host in cluster.hosts if host is not authority]
    is_confirmed = others and all(_agree(host, authority) for host in others)
    if abs(authority.clock_offset) > _MAX_SKEW_SECONDS and not is_confirmed:
        raise KeelsonError(
            f"The clock of the authority {authority.name} is {_worded(authority.clock_offset)} the controller's, "
            "so certificates would be judged and dated wrongly. Correct that clock."
        )


def check_host_clock(host: Host, authority: Host) -> None:
    if not _agree(host, authority):
        raise KeelsonError(
            f"Its clock is {_worded(host.clock_offset - authority.clock_offset)} that of the authority "
            f"{authority.name}, so it would misjudge new certificates. Correct that clock."
        )


def _agree(one: Host, other: Host) -> bool:
    return abs(one.clock_offset - other.clock_offset) <= _MAX_SKEW_SECONDS


def _worded(offset: int) -> str:
    return f"about {round(abs(offset) / 60)} minutes {'ahead of' if offset > 0 else 'behind'}"
