"""Finds what is wrong and that no run can mend. It fails the run at its end, after all that can be renewed was.

Each problem has a name, by which `pki_accept` lets it pass.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePosixPath

from ...core.text import listed
from ..model.layout import HostGroup, is_our_record, is_private
from ..x509.certificates import load_certificate
from .clusters import Host
from .phases import Work
from .situation import Situation
from .verdicts import is_ours


@dataclass(frozen=True)
class _Problem:
    host: str
    name: str
    text: str


def unaccepted_problems(situation: Situation) -> dict[str, str]:
    """Returns why each host fails."""
    problems = [*_shared_keys(situation), *_spare_keys(situation)]
    if situation.phase.work is not Work.ISSUE:
        problems += [*_ending_cas(situation), *_ending_certificates(situation)]
    by_host: dict[str, list[_Problem]] = defaultdict(list)
    for problem in problems:
        if not situation.options.accept.covers(problem.name):
            by_host[problem.host].append(problem)
    causes = {}
    for host, of_host in by_host.items():
        texts = " ".join(dict.fromkeys(problem.text for problem in of_host))
        causes[host] = f"{texts} To let that pass, add to `pki_accept`: {listed((p.name for p in of_host), 30)}."
    return causes


def unneeded_keys(situation: Situation) -> Iterator[tuple[Host, list[str], list[str]]]:
    """Yields each host with the keys that its groups do not need: ours or a CA's, and then those of other people."""
    needed: dict[str, set[str]] = defaultdict(set)
    for host in situation.hosts:
        needed[host.found.location] |= _needed_files(host, situation)
    for host in situation.hosts:
        files = host.found.files.keys() - needed[host.found.location]
        unneeded = {file for file in files if is_private(file) and not is_our_record(file)}
        keys = {trust_root.pair.key for trust_root in host.settings.layout.trust_roots.values()}
        keys |= {file for pair in host.settings.pairs if is_ours(host, pair.public) for file in (pair.public, pair.key)}
        yield host, sorted(unneeded & keys), sorted(unneeded - keys)


def _needed_files(host: Host, situation: Situation) -> set[str]:
    layout = host.settings.layout
    needed = {change.file for change in situation.host_plans[host.name].changes}
    needed |= {leaf.pair.key for leaf in host.settings.leaves}
    if HostGroup.CONTROL_PLANE in host.groups:  # kubeadm keeps every CA's key there, and renews with them.
        needed |= {trust_root.pair.key for trust_root in layout.trust_roots.values()}
    if HostGroup.ETCD in host.groups and layout.etcd_ca:  # kubeadm and kubespray make etcd's certificates there.
        needed.add(layout.trust_roots[layout.etcd_ca].pair.key)
    if host.is_server:
        needed |= {pair.key for pair in layout.elsewhere.values()}
    return needed


def _spare_keys(situation: Situation) -> Iterator[_Problem]:
    """Nothing is deleted, since the inventory may be what is wrong."""
    for host, files, _of_others in unneeded_keys(situation):
        text = f"It holds keys that its groups do not need: {listed(files, 20)}. Delete them, or correct its groups."
        yield from (
            _Problem(host.name, f"{host.name}:{PurePosixPath(host.settings.root, file)}", text) for file in files
        )


def _shared_keys(situation: Situation) -> Iterator[_Problem]:
    uses = Counter(root.key_id for root in situation.roots.values())
    if shared := [name for name, root in situation.roots.items() if uses[root.key_id] > 1]:
        text = (
            f"{listed(shared)} have one key, so a certificate of one passes for the others: a node's could open etcd. "
            "Give each a key of its own with pki_rotate."
        )
        yield _Problem(situation.cluster.authority.name, "shared-key", text)


def _ending_cas(situation: Situation) -> Iterator[_Problem]:
    for name, root in situation.roots.items():
        if root.certificate and root.certificate.not_after < situation.now + timedelta(situation.options.warn_days):
            text = f"{name} expires on {root.certificate.not_after:%Y-%m-%d}, and all under it too. Run pki_rotate."
            yield _Problem(situation.cluster.authority.name, f"expiry:{name}", text)


def _ending_certificates(situation: Situation) -> Iterator[_Problem]:
    """Yields the certificates that we do not renew. Nothing can still be using one that has long expired."""
    window = timedelta(situation.options.warn_days)
    for host in situation.hosts:
        for file, pem in host.found.other_certificates.items():
            certificate = load_certificate(pem)
            if certificate.ends_within(window, situation.now) and situation.now - window < certificate.not_after:
                text = (
                    f"{file} expires on {certificate.not_after:%Y-%m-%d}, and the inventory does not have it renewed. "
                    "Renew or remove it, or list it in `pki_extra_certificates`."
                )
                yield _Problem(host.name, f"{host.name}:{file}", text)
