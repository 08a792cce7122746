"""Plans the proof that a drop has ended the trust in an old CA.

The old key is gone by then. So while it still signs, each host gets a probe: a credential under it that opens nothing
which the host could not open already. After the drop, the host offers it to its own servers, and then deletes it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..model.calls import Offer
from ..model.layout import FRONT_PROXY_CLIENT, Usage
from ..model.plans import Leaf
from ..model.stored import Stage
from ..x509.certificates import load_certificate
from .clusters import Host
from .reissue import reasons_to_issue
from .situation import Situation
from .trust_roots import LoadedTrustRoot

_AS_LONG_AS_ITS_CA = 36500


def probes_to_issue(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> Iterator[Leaf]:
    layout = host.settings.layout
    for name, root in roots.items():
        if root.rotation and not root.rotation.stage.has_reached(Stage.SIGN) and _verifiers(host, name):
            # A server lets a front proxy in only under that one name.
            is_of_proxy = name == layout.front_proxy_ca != layout.client_ca
            common_name = FRONT_PROXY_CLIENT if is_of_proxy else "keelson:probe-of-the-old-ca"
            probe = Leaf(layout.probe_pair(name), name, common_name, (), (Usage.CLIENT,), (), "ecdsa-p256", 0)
            if reasons_to_issue(probe, host.found.files, roots):
                yield replace(probe, days=_AS_LONG_AS_ITS_CA)


def offers(host: Host, situation: Situation) -> Iterator[Offer]:
    for name, root in situation.roots.items():
        if root.rotation and root.rotation.stage is Stage.DROP and _has_probe(host, name):
            probe = host.settings.layout.probe_pair(name)
            yield from (Offer(name, probe, component) for component in _verifiers(host, name))


def hosts_without_probe(situation: Situation, name: str) -> list[str]:
    rotation = situation.roots[name].rotation
    if (
        rotation is None
        or not situation.roots[name].certificate
        or load_certificate(rotation.old).not_after < situation.now
    ):
        return []  # Every server refuses a CA that has expired.
    return [host.name for host in situation.hosts if _verifiers(host, name) and not _has_probe(host, name)]


def spent_probes(host: Host, situation: Situation) -> tuple[str, ...]:
    """Returns the files of the probes whose rotation has ended."""
    pairs = [host.settings.layout.probe_pair(name) for name, root in situation.roots.items() if not root.rotation]
    return tuple(file for pair in pairs for file in (pair.key, pair.public) if file in host.found.files)


def _verifiers(host: Host, name: str) -> list[str]:
    return [server for server in host.settings.layout.verifiers(name) if server in host.settings.restart_plan.probes]


def _has_probe(host: Host, name: str) -> bool:
    pair = host.settings.layout.probe_pair(name)
    facts = [host.found.files.get(file) for file in (pair.public, pair.key)]
    return all(of_file and not of_file.problem for of_file in facts)
