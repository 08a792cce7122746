"""Finds what a cluster's owner should hear of, although it stops nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from ...core.text import listed
from ..model.layout import HostGroup, is_private
from ..model.plans import HostPlan
from ..model.stored import NEXT_KEY
from .clusters import Cluster, Host
from .endpoints import kubelets_left_behind
from .phases import Work
from .rotation import notices
from .situation import Situation
from .trust_roots import LoadedTrustRoot


def cluster_warnings(situation: Situation) -> Iterator[str]:
    cluster, roots = situation.cluster, situation.roots
    yield from _expiring_cas(cluster, roots, situation.now)
    yield from _shared_keys(cluster.authority, roots)
    yield from _spare_keys(cluster, situation.host_plans)
    yield from kubelets_left_behind(cluster)
    for host in situation.hosts:
        yield from situation.host_plans[host.name].warnings
        if situation.phase.work is Work.ISSUE and (due := situation.due_restarts(host)):
            yield f"{host.name} must restart {listed(due)}. pki_renew does so."
    yield from notices(situation)


def _expiring_cas(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot], now: datetime) -> Iterator[str]:
    """Warns of each CA that ends too soon for a new certificate to get its full life."""
    leaves = [leaf for host in cluster.hosts for leaf in host.settings.leaves]
    for name, root in roots.items():
        # A layout gives a certificate days of its own to make it last as long as its CA.
        with_own_days = {identity.days for identity in cluster.layout.identities}
        days = [
            cluster.layout.leaf_days if leaf.days in with_own_days else leaf.days
            for leaf in leaves
            if leaf.issuer == name
        ]
        if root.certificate and days and root.certificate.not_after < now + timedelta(max(days)):
            file = cluster.authority.settings.authority_files[name].pair.public
            yield (
                f"{file} on {cluster.authority.name} expires on {root.certificate.not_after:%Y-%m-%d}, "
                "and every certificate under it ends by then."
            )


def _shared_keys(authority: Host, roots: Mapping[str, LoadedTrustRoot]) -> Iterator[str]:
    uses = Counter(root.key_id for root in roots.values())
    if shared := [name for name, root in roots.items() if uses[root.key_id] > 1]:
        yield (
            f"On {authority.name}, {listed(shared)} have one key, so a certificate of one passes for the others: "
            "a node's could open etcd. Give each a key of its own."
        )


def _spare_keys(cluster: Cluster, host_plans: Mapping[str, HostPlan]) -> Iterator[str]:
    """Warns of private keys that a host's groups no longer need, as when a control plane becomes a worker.

    Nothing is deleted, since the inventory may be what is wrong.
    """
    hosts = [host for host in cluster.hosts if host.name in host_plans]
    needed: dict[str, set[str]] = defaultdict(set)
    for host in hosts:
        needed[host.found.location] |= _needed_files(host, host_plans[host.name])
    for host in hosts:
        unneeded = host.found.files.keys() - needed[host.found.location]
        if spare := [file for file in unneeded if is_private(file) and NEXT_KEY not in file]:
            yield f"{host.name} holds keys that its groups do not need: {listed(spare, 20)}. Delete them."


def _needed_files(host: Host, host_plan: HostPlan) -> set[str]:
    needed = {change.file for change in host_plan.changes}
    needed |= {leaf.pair.key for leaf in host.settings.leaves}
    if HostGroup.CONTROL_PLANE in host.groups:  # kubeadm keeps every CA's key there, and renews with them.
        needed |= {trust_root.pair.key for trust_root in host.settings.layout.trust_roots.values()}
    layout = host.settings.layout
    if HostGroup.ETCD in host.groups and layout.elsewhere:  # kubespray signs with this key on an etcd host.
        needed |= {layout.trust_roots[layout.etcd_ca].pair.key, *(pair.key for pair in layout.elsewhere.values())}
    if HostGroup.CONTROL_PLANE in host.groups:
        needed |= {pair.key for pair in layout.elsewhere.values()}
    return needed
