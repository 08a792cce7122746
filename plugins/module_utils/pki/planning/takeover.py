"""Adjusts what the inventory asks of a host to what the host already has, so that a takeover takes what kubeadm made.

It keeps each subject, chain and key type that it finds, adds no credential that nothing reads, and raises no right.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..model.facts import FileFacts
from ..model.layout import DialledServer, HostGroup, LeafTemplate, Usage
from ..model.plans import Leaf
from ..model.stored import Stage
from ..x509.certificates import Certificate, load_certificate, public_id, subject_of
from ..x509.issuing import SUBJECT_PARTS
from ..x509.keys import KEY_TYPES
from .clusters import Host
from .trust_roots import LoadedTrustRoot
from .verdicts import installed_certificate, is_ours


def as_found(host: Host, roots: Mapping[str, LoadedTrustRoot], *, is_bootstrap: bool) -> Host:
    is_new = host.found.marker is None and host.settings.identities.keys().isdisjoint(host.found.files)
    leaves = []
    for leaf in host.settings.leaves:
        if is_new or _is_called_for(leaf, host, is_bootstrap=is_bootstrap):
            leaves.append(_adjusted(leaf, host, roots[leaf.issuer]) if leaf.issuer in roots else leaf)
    return replace(host, settings=replace(host.settings, leaves=tuple(leaves)))


def _is_called_for(leaf: Leaf, host: Host, *, is_bootstrap: bool) -> bool:
    """Returns whether a host that is already set up should have this leaf."""
    file, identity = leaf.pair.public, host.settings.identities.get(leaf.pair.public)
    if identity is None or not identity.is_optional or file in host.found.files or file in host.settings.asked_for:
        return True
    if identity.name == host.settings.layout.super_admin and not is_bootstrap:
        # Its owner has moved it off the host, as kubeadm advises, unless a killed run was about to make it.
        return leaf.pair in host.found.unfinished
    return is_ours(host, file)


def _adjusted(leaf: Leaf, host: Host, issuer: LoadedTrustRoot) -> Leaf:
    leaf = replace(leaf, chain=_chain(leaf, host, issuer), server=_server(leaf, host))
    identity, certificate = host.settings.identities.get(leaf.pair.public), _in_use(leaf, host, issuer)
    if identity is None:
        return leaf
    remembered = host.found.marker.subjects.get(leaf.pair.public, ()) if host.found.marker else ()
    leaf = _with_subject(leaf, identity, certificate.subject if certificate else remembered, host)
    return _with_usages(_with_key_type(leaf, certificate, host), certificate, host) if certificate else leaf


def _in_use(leaf: Leaf, host: Host, issuer: LoadedTrustRoot) -> Certificate | None:
    """Returns the installed certificate, if the cluster's CA issued it and the host has its key."""
    certificate = installed_certificate(leaf, host)
    key = host.found.files.get(leaf.pair.public if leaf.pair.is_kubeconfig else leaf.pair.key, FileFacts())
    is_sound = certificate and certificate.key_id == key.key_id and issuer.has_issued(certificate)
    return certificate if is_sound else None


def _server(leaf: Leaf, host: Host) -> str | None:
    """Keeps the server that a kubeconfig names, where the layout does or where kubeadm's releases differ in it."""
    named = host.found.files.get(leaf.pair.public, FileFacts()).server
    identity = host.settings.identities.get(leaf.pair.public)
    may_dial_endpoint = identity and identity.server is DialledServer.NEAREST and named == host.settings.endpoint
    return named if named and (host.settings.layout.keeps_servers or may_dial_endpoint) else leaf.server


def _chain(leaf: Leaf, host: Host, issuer: LoadedTrustRoot) -> tuple[str, ...]:
    """Returns what follows the leaf in its file, for clients that trust another CA than its issuer."""
    installed = host.found.files.get(leaf.pair.public, FileFacts()).certificates[1:]
    rotation = issuer.rotation
    if rotation is None or not rotation.stage.has_reached(Stage.SIGN):
        current = issuer.certificate
        return tuple(current.pem if current and _is_earlier_issue(pem, current) else pem for pem in installed)
    if rotation.stage is Stage.SIGN and rotation.cross:
        return (rotation.cross, *(pem for pem in installed if public_id(pem) != issuer.key_id))
    return ()


def _is_earlier_issue(pem: str, ca: Certificate) -> bool:
    certificate = load_certificate(pem)
    is_same_ca = certificate.key_id == ca.key_id and certificate.parsed.issuer == ca.parsed.issuer
    return is_same_ca and certificate.not_after < ca.not_after


def _with_subject(leaf: Leaf, identity: LeafTemplate, subject: Collection[str], host: Host) -> Leaf:
    parts: dict[str, list[str]] = {}
    for part in sorted(subject):
        kind, _equals, text = part.partition("=")
        parts.setdefault(kind, []).append(text)
    common_names, organizations = parts.pop("CN", []), tuple(parts.pop("O", ()))
    if leaf.has_fixed_subject or len(common_names) != 1 or parts.keys() - SUBJECT_PARTS.keys():
        return leaf
    others = tuple(f"{kind}={text}" for kind, texts in parts.items() for text in texts)
    kept = replace(leaf, common_name=common_names[0], organizations=organizations, other_subject=others)
    if subject_of(kept) == subject_of(leaf) or not _may_keep(kept, leaf, identity, host):
        return leaf
    return replace(kept, keeps_subject=True)


def _may_keep(kept: Leaf, usual: Leaf, identity: LeafTemplate, host: Host) -> bool:
    """A host could show another's certificate as its own. Only a control plane can become anybody in any case."""
    if HostGroup.NODE in identity.held_by:
        return False
    if HostGroup.CONTROL_PLANE in host.groups:
        return True
    allowed = {*usual.organizations, *identity.former_organizations}
    return kept.common_name == usual.common_name and set(kept.organizations) <= allowed


def _with_key_type(leaf: Leaf, certificate: Certificate, host: Host) -> Leaf:
    """Keeps another tool's type of key, until `pki_key_type` changes from what it was at the takeover."""
    file, marker = leaf.pair.public, host.found.marker
    is_kept = marker.key_types.get(file) == leaf.key_type if marker and is_ours(host, file) else True
    is_other = certificate.key_type != leaf.key_type and certificate.key_type in KEY_TYPES
    if is_other and is_kept and not host.settings.take_over:
        return replace(leaf, key_type=certificate.key_type, instead_of_key_type=leaf.key_type)
    return leaf


def _with_usages(leaf: Leaf, certificate: Certificate, host: Host) -> Leaf:
    has_both = certificate.usages == {usage.value for usage in Usage}
    return replace(leaf, usages=tuple(Usage)) if has_both and HostGroup.CONTROL_PLANE in host.groups else leaf
