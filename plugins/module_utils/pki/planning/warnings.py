"""Finds what is right today, and that a cluster's owner will need to act on later."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from ...core.notices import Code, Notice
from ...core.text import listed
from ..model.stored import Stage
from .drop_proof import hosts_without_probe
from .endpoints import kubelets_left_behind
from .phases import Work
from .problems import unneeded_keys
from .situation import Situation


def cluster_notices(situation: Situation) -> Iterator[Notice]:
    if situation.phase.is_last:
        yield from _expiring_cas(situation)
        yield from kubelets_left_behind(situation.cluster)
        yield from _of_hosts(situation)
        yield from _waiting_rotations(situation)
    if situation.phase.stage is Stage.DROP:
        yield from _of_the_drop(situation)


def _of_hosts(situation: Situation) -> Iterator[Notice]:
    for host, _ours, files in unneeded_keys(situation):
        if files:
            text = (
                f"{host.name} holds logins that its groups do not need, and that are not renewed: {listed(files, 20)}."
            )
            yield Code.PKI_FOREIGN_KEYS.notice(text)
        yield from situation.host_plans[host.name].warnings
        if situation.phase.work is Work.ISSUE and (due := situation.due_restarts(host)):
            yield Code.PKI_RESTART_DUE.notice(f"{host.name} must restart {listed(due)}. pki_renew does so.")


def _expiring_cas(situation: Situation) -> Iterator[Notice]:
    """Tells of each CA that ends too soon for a new certificate to get its full life."""
    cluster = situation.cluster
    # A layout gives a certificate days of its own to make it last as long as its CA.
    own_days = {identity.days for identity in cluster.layout.identities}
    longest: dict[str, int] = {}
    for leaf in (leaf for host in cluster.hosts for leaf in host.settings.leaves):
        days = cluster.layout.leaf_days if leaf.days in own_days else leaf.days
        longest[leaf.issuer] = max(days, longest.get(leaf.issuer, 0))
    for name, root in situation.roots.items():
        if root.certificate and root.certificate.not_after < situation.now + timedelta(longest.get(name, 0)):
            file = cluster.authority.settings.authority_files[name].pair.public
            yield Code.PKI_CA_ENDS_EARLY.notice(
                f"{file} on {cluster.authority.name} expires on {root.certificate.not_after:%Y-%m-%d}, "
                "and every certificate under it ends by then."
            )


def _waiting_rotations(situation: Situation) -> Iterator[Notice]:
    for name, root in situation.roots.items():
        trust_root = situation.cluster.layout.trust_roots[name]
        if root.rotation and root.rotation.stage is Stage.SIGN:
            yield Code.PKI_DROP_DUE.notice(
                f"Before `pki_drop_old` ends the old {name}, see to what we cannot check: "
                f"{trust_root.unchecked_dependants}."
            )
        elif situation.awaits_consent_to_sign(name):
            yield Code.PKI_NO_CHAIN.notice(
                f"The hosts trust both the old and the new {name}. The old one has a path length of 0 and cannot vouch "
                f"for the new one, so the rotation stops here. First hand {trust_root.pair.public}, which holds both, "
                f"to every client and server outside that trusts it. Then run the same command with "
                f"-e pki_accept=no-chain:{name}."
            )


def _of_the_drop(situation: Situation) -> Iterator[Notice]:
    for name in situation.roots.keys() & set(situation.options.trust_roots):
        if situation.roots[name].rotation is None:
            text = f"No rotation of {name} is under way, so there is nothing to drop."
            yield Code.PKI_NOTHING_TO_DROP.notice(text)
        elif hosts := hosts_without_probe(situation, name):
            yield Code.PKI_DROP_UNTRIED.notice(
                f"No credential of the old {name} is left on {listed(hosts)} to offer to the servers there. "
                "To see that they refuse one, try an old kubeconfig or certificate yourself."
            )
