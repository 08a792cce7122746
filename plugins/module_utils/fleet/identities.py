"""Asks which cluster each host reaches, and refuses a wrong pin and two hosts of one cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from ..core.errors import KeelsonError, attempt
from ..core.threads import map_catching_errors
from .calls import Variables, connection_of

AskForUid = Callable[[Mapping[str, object]], str]  # It takes a connection's options.


def identify_fleet(
    clusters: Mapping[str, Variables], in_this_run: Collection[str], ask: AskForUid
) -> dict[str, dict[str, str]]:
    """Returns the `uid` or the `error` of each host of this run. The others are known by their pins alone."""
    connections = {host: attempt(connection_of, clusters[host]) for host in in_this_run}
    reachable = {host: options for host, options in connections.items() if not isinstance(options, KeelsonError)}
    answers = {**connections, **map_catching_errors(lambda host: ask(reachable[host]), reachable)}

    hosts_of: dict[object, set[str]] = defaultdict(set)
    for host, variables in clusters.items():
        pin = attempt(pin_of, variables)
        hosts_of[pin if isinstance(pin, str) else answers.get(host)].add(host)  # A pinned host writes nowhere else.
    return {host: _verdict(host, answer, hosts_of) for host, answer in answers.items()}


def pin_of(variables: Variables) -> str | None:
    pin = variables.get("cluster_uid")
    return None if pin is None else str(pin).strip().lower()


def _verdict(host: str, answer: object, hosts_of: Mapping[object, Collection[str]]) -> dict[str, str]:
    if not isinstance(answer, str):
        return {"error": str(answer)}
    if host not in hosts_of[answer] or len(hosts_of[answer]) == 1:  # The first is refused by its pin.
        return {"uid": answer}
    twins = " and ".join(sorted(hosts_of[answer]))
    refusal = f"{twins} reach the same cluster, so none of them was touched. Correct their cluster_connection."
    return {"uid": answer, "error": refusal}
