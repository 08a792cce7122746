"""The leaves that follow from a host's variables, each with its owner, mode and actions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from ..core.values import as_boolean, as_list
from .identities import SIGNER, Identity, Layout, Role, Server, Usage
from .keys import KEY_TYPES
from .messages import Access, Leaf, Pointer
from .names import Names, checked_hosts

_MAX_DAYS = 36500
_MAX_SUBJECT_BYTES = 64  # X.509's bound on a common name
_OPTIONS = {"owner", "mode", "action"}


@dataclass(frozen=True)
class Wanted:
    leaf: Leaf
    pointer: Pointer | None
    access: Access
    actions: tuple[str, ...] | None  # None leaves them to the layout


def wanted_leaves(variables: Mapping[str, Any], layout: Layout, roles: Sequence[Role]) -> list[Wanted]:
    options = _options_by_name(variables, layout)
    entries = [
        (entry, options.get(_label(entry, layout), {}))
        for entry in layout.identities
        if set(entry.held_by) & set(roles)
    ]
    if Role.AUTHORITY in roles and variables["signer_address"] and as_boolean(variables["signer_generate_certificate"]):
        hosts = tuple(checked_hosts([variables["signer_address"]], "`pki_signer_address`"))
        entries.append((Identity(SIGNER, "ca", (), SIGNER, usages=(Usage.SERVER,), sans=hosts), {"action": SIGNER}))
    taken = {anchor.pair.key for anchor in layout.anchors.values()} | {layout.pair("ca-signing").key}
    taken |= {layout.pair(entry.name, kubeconfig=bool(entry.server)).key for entry in layout.identities}
    taken.add(layout.pair(SIGNER).key)
    for entry in as_list(variables["extra_certificates"]):
        identity = _extra(entry, layout)
        pair = layout.pair(identity.name, kubeconfig=bool(identity.server))
        if pair.key in taken or identity.name.startswith("keelson-") or pair.public.endswith(layout.suffixes[1]):
            raise KeelsonError(f"The extra certificate {quoted(identity.name)} has a name that is taken. Rename it.")
        taken.add(pair.key)
        entries.append((identity, entry))
    names = Names(variables, roles)
    return [_wanted(identity, own, names, layout, variables) for identity, own in entries]


def access_of(options: Mapping[str, Any], variables: Mapping[str, Any], usual_owner: str) -> Access:
    mode = options.get("mode")
    if mode is not None and not re.fullmatch(r"0?[46][046]0", str(mode)):
        raise KeelsonError(f'A key\'s `mode` is a quoted string such as "0640", closed to others, not {quoted(mode)}.')
    owner = options.get("owner") or variables["owner"]
    return Access(str(owner or usual_owner), int(str(mode or 0), 8), if_known=not owner)


def checked_key_type(value: object, what: str) -> str:
    if str(value).lower() not in KEY_TYPES:
        raise KeelsonError(f"{what} must be one of {listed(KEY_TYPES)}, not {quoted(value)}.")
    return str(value).lower()


def checked_days(value: Any, what: str) -> int:
    if not 0 < int(value) <= _MAX_DAYS:
        raise KeelsonError(f"{what} must be between 1 and {_MAX_DAYS}.")
    return int(value)


def checked_subject(text: str) -> str:
    if not 0 < len(text.encode(errors="replace")) <= _MAX_SUBJECT_BYTES or not text.isprintable():
        raise KeelsonError(f"{quoted(text)} cannot be in a subject, which takes 1 to 64 printable bytes.")
    return text


def _label(identity: Identity, layout: Layout) -> str:
    return layout.kubeconfig(identity.name) if identity.server and layout.embeds else identity.name


def _options_by_name(variables: Mapping[str, Any], layout: Layout) -> Mapping[str, Mapping[str, Any]]:
    options: Mapping[str, Mapping[str, Any]] = variables["certificates"] or {}
    known = {_label(identity, layout) for identity in layout.identities}
    for name, own in options.items():
        if name not in known:
            raise KeelsonError(f"`pki_certificates` names {quoted(name)}. Use one of: {listed(known, 20)}.")
        if not isinstance(own, Mapping) or own.keys() - _OPTIONS:
            raise KeelsonError(f"{quoted(name)} in `pki_certificates` takes only {listed(_OPTIONS)}.")
    return options


def _wanted(
    identity: Identity, own: Mapping[str, Any], names: Names, layout: Layout, variables: Mapping[str, Any]
) -> Wanted:
    what = f"of the extra certificate {quoted(identity.name)}"
    key_type = checked_key_type(variables["key_type"], "`pki_key_type`")
    days = checked_days(
        layout.leaf_days if variables["leaf_days"] is None else variables["leaf_days"], "`pki_leaf_days`"
    )
    organizations = as_list(own.get("organizations")) or filter(None, [identity.organization])
    leaf = Leaf(
        pair=layout.pair(identity.name, kubeconfig=bool(identity.server)),
        issuer=identity.issuer,
        common_name=checked_subject(str(own.get("common_name") or names.fill(identity.common_name)[0])),
        organizations=tuple(dict.fromkeys(checked_subject(str(text)) for text in organizations)),
        usages=identity.usages,
        sans=tuple(dict.fromkeys(san for template in identity.sans for san in names.fill(template))),
        key_type=checked_key_type(own.get("key_type") or key_type, f"`key_type` {what}"),
        days=days if own.get("days") is None else checked_days(own["days"], f"`days` {what}"),
    )
    pointer = None
    if identity.server and layout.embeds:
        leaf = replace(leaf, server=names.url(identity.server))
    elif identity.server:
        files = (layout.anchors["ca"].pair.public, leaf.pair.public, leaf.pair.key)
        paths = tuple(str(PurePosixPath(variables["root"] or layout.root, file)) for file in files)
        pointer = Pointer(layout.kubeconfig(identity.name), names.url(identity.server), identity.name, paths)
    actions = None if own.get("action") is None else tuple(map(str, as_list(own["action"])))
    return Wanted(leaf, pointer, access_of(own, variables, identity.owner or layout.owner), actions)


def _extra(entry: Mapping[str, Any], layout: Layout) -> Identity:
    name, kubeconfig = str(entry["name"]), bool(as_boolean(entry.get("kubeconfig")))
    what = f"the extra certificate {quoted(name)}"
    if not re.fullmatch(r"\w[-.\w]{0,99}" + ("" if kubeconfig else r"(/\w[-.\w]{0,99})?"), name, re.ASCII):
        raise KeelsonError(f"The name of {what} must be a plain file name, with no suffix.")
    issuer, issuers = entry.get("issuer") or "ca", [anchor.name for anchor in layout.anchors.values() if anchor.subject]
    usages = tuple(Usage(usage) for usage in dict.fromkeys(as_list(entry.get("usages") or "client")))
    sans = checked_hosts(as_list(entry.get("sans")), f"`sans` of {what}", wildcards=True)
    if issuer not in issuers:
        raise KeelsonError(f"The issuer of {what} must be one of: {listed(issuers)}.")
    if Usage.SERVER in usages and not sans:
        raise KeelsonError(f"To serve TLS, {what} needs `sans`: clients ignore the common name.")
    if kubeconfig and (issuer != "ca" or Usage.CLIENT not in usages):
        raise KeelsonError(f"To be a kubeconfig, {what} needs the issuer ca and the usage client.")
    return Identity(name, issuer, (), name, None, usages, tuple(sans), Server.ENDPOINT if kubeconfig else None)
