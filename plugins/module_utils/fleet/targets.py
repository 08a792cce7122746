"""Decides which hosts of an inventory a playbook acts on, and refuses an inventory that would mislead it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.text import listed

Groups = Mapping[str, Sequence[str]]

_MEMBER_GROUPS = ("kube_control_plane", "etcd", "kube_node")
_GROUPS = {
    "clusters": ("clusters",),
    "pki": ("pki_authority", *_MEMBER_GROUPS),
    "authorities": ("pki_authority",),
    "members": _MEMBER_GROUPS,
    "control_planes": ("kube_control_plane",),
}
# A playbook for each kind of host is refused for a slip in a variable that starts so.
PREFIXES = {
    **dict.fromkeys(_GROUPS, ("pki_", "keelson_")),
    "clusters": ("cluster_", "keelson_", "audit_", "adoption_", "rehearsal_"),
    "resources": ("cluster_", "keelson_", "kms_", "tunnel_", "import_", "install_"),
    "prepare": ("cluster_", "prepare_", "pki_"),
}


@dataclass(frozen=True)
class FleetInventory:
    """The inventory, as far as the choice of hosts depends on it."""

    groups: Groups
    play_hosts: Collection[str]  # These hosts are left after --limit.
    connected: Collection[str]  # These hosts set `cluster_connection`.
    cluster_of: Mapping[str, str]  # This holds `pki_cluster`, for each host that sets it.

    def in_this_run(self, kind: str) -> list[str]:
        return [host for host in hosts_for(self.groups, kind) if host in self.play_hosts]

    def pki_clusters(self, kind: str) -> set[str]:
        """Returns the clusters that hosts of this kind belong to. The name is empty for hosts that give none."""
        return {self.cluster_of.get(host, "") for host in hosts_for(self.groups, kind)}

    def pki_hosts_by_reporter(self, selected: Sequence[str]) -> dict[str, dict[str, list[str]]]:
        """Files each PKI host under its cluster, and that under the host which reports on it.

        A cluster reports on itself, and the first also on those that only PKI hosts name.
        """
        clusters = hosts_for(self.groups, "clusters")
        reporters: dict[str, dict[str, list[str]]] = {}
        for host in self.in_this_run("pki") if selected else ():
            cluster = clusters[0] if len(clusters) == 1 else self.cluster_of.get(host, "PKI hosts")
            reporter = cluster if cluster in selected else selected[0]
            reporters.setdefault(reporter, {}).setdefault(cluster, []).append(host)
        return reporters


@dataclass(frozen=True)
class Targets:
    """The hosts that a playbook acts on, with a warning for whatever it leaves out."""

    hosts: tuple[str, ...] = ()  # The playbook connects to these.
    clusters: tuple[str, ...] = ()  # It acts on these from the controller.
    warnings: tuple[Notice, ...] = ()


def hosts_for(groups: Groups, kind: str) -> list[str]:
    """Lists the hosts of one kind. Without a group `clusters`, localhost stands for the current context."""
    if kind == "clusters" and "clusters" not in groups:
        return ["localhost"]
    return list(dict.fromkeys(host for group in _GROUPS[kind] for host in groups.get(group, ())))


def choose_targets(inventory: FleetInventory, kind: str) -> Targets:
    """Chooses the hosts of a playbook that acts on hosts of this kind, or on both kinds as `prepare` does."""
    if kind == "prepare":
        return _for_prepare(inventory)
    chosen = _require_hosts(inventory, kind)
    if kind == "clusters":
        _check_connections(inventory)
        return Targets(clusters=chosen, warnings=_control_planes_left_out(inventory))
    return Targets(hosts=chosen, warnings=_clusters_left_out(inventory))


def leader_of(groups: Groups, play_hosts: Sequence[str]) -> str:
    """Returns the host that does the work about the whole fleet. It is the same in each play of `reconcile`."""
    in_this_run = set(play_hosts)
    return next((host for host in hosts_for(groups, "clusters") if host in in_this_run), play_hosts[0])


def _require_hosts(inventory: FleetInventory, kind: str) -> tuple[str, ...]:
    """Fails where Ansible would not, since a play that matches no host succeeds."""
    if chosen := inventory.in_this_run(kind):
        return tuple(chosen)
    *others, last = _GROUPS[kind]
    if others:
        wanted = f"in the groups {', '.join(others)} or {last}"
    elif kind == "clusters" and "clusters" not in inventory.groups:
        wanted = "localhost"
    else:
        wanted = f"in the group {last}"
    raise KeelsonError(f"No host of this run is {wanted}. Check the inventory (-i) and any --limit.")


def _check_connections(inventory: FleetInventory) -> None:
    """Refuses two slips that would send one cluster's secrets to whichever cluster the environment names."""
    if "clusters" in inventory.groups:
        clusters = inventory.groups["clusters"]
        unconnected = [host for host in clusters if host not in inventory.connected]
        if len(clusters) > 1 and unconnected:
            raise KeelsonError(f"Set cluster_connection for {', '.join(unconnected)}.")
    elif inventory.connected and "localhost" not in inventory.connected:
        strays = ", ".join(inventory.connected)
        raise KeelsonError(f"Put {strays} in the group clusters, or its cluster_connection is not used.")


def _for_prepare(inventory: FleetInventory) -> Targets:
    """Prepares a cluster from its first control plane if the inventory has any, and else from the controller."""
    if "kube_control_plane" not in inventory.groups:
        return choose_targets(inventory, "clusters")
    first_hosts: dict[str, str] = {}
    for host in inventory.in_this_run("control_planes"):
        first_hosts.setdefault(inventory.cluster_of.get(host, ""), host)

    self_managed = inventory.pki_clusters("control_planes")
    others = _clusters_other_than(inventory, self_managed)
    # Any other could be the control planes' own cluster under another name, unless the inventory links some by name.
    is_certain = "" not in self_managed and not self_managed.isdisjoint(inventory.groups.get("clusters", ()))
    served = [host for host in others if is_certain and host in inventory.connected]
    if not served:
        _require_hosts(inventory, "control_planes")
    if left_out := [host for host in others if host not in served]:
        raise KeelsonError(
            f"{listed(left_out)} cannot be prepared: each lacks a cluster_connection, or could be the control planes' "
            "own cluster under another name. Set pki_cluster on the control planes to tell them apart, "
            f"or leave it out with --limit '!{left_out[0]}'."
        )
    return Targets(tuple(first_hosts.values()), tuple(served))


def _clusters_other_than(inventory: FleetInventory, names: Collection[str]) -> list[str]:
    clusters = inventory.groups.get("clusters", ())
    return [host for host in clusters if host in inventory.play_hosts and host not in names]


def _clusters_left_out(inventory: FleetInventory) -> tuple[Notice, ...]:
    others = _clusters_other_than(inventory, inventory.pki_clusters("pki"))
    if not others:
        return ()
    text = f"This playbook acts on PKI hosts alone, and none of them names {listed(others)} as its pki_cluster."
    return (Code.HOSTS_OF_ANOTHER_KIND.notice(text),)


def _control_planes_left_out(inventory: FleetInventory) -> tuple[Notice, ...]:
    clusters = inventory.groups.get("clusters")
    if clusters is None:
        return ()
    strays = [
        host for host in inventory.in_this_run("control_planes") if inventory.cluster_of.get(host) not in clusters
    ]
    if not strays:
        return ()
    text = (
        f"The pki_cluster of {listed(strays)} names no host of the group clusters. "
        f"This playbook reaches the API of {listed(clusters)} alone."
    )
    return (Code.HOSTS_OF_ANOTHER_KIND.notice(text),)
