"""Works out the leaf certificates that follow from a host's variables, each with its owner, mode and restarts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import listed, quoted
from ...core.values import as_boolean, as_list
from ..model.layout import SIGNER, DialledServer, HostGroup, Layout, LeafTemplate, Usage, is_key, is_our_record
from ..model.plans import KubeconfigByPath, Leaf, Permissions
from ..x509.keys import KEY_TYPES
from .names import Names, checked_hosts

_MAX_DAYS = 36500
_MAX_SUBJECT_BYTES = 64  # This is X.509's bound on a common name.
_FILE_NAME = r"\w[-.\w]{0,99}"
_OPTIONS = {"owner", "mode", "action", "organizations"}


@dataclass(frozen=True)
class LeafSettings:
    """One leaf that the host should have, with its kubeconfig if that is a file of its own."""

    leaf: Leaf
    by_path: KubeconfigByPath | None
    permissions: Permissions
    actions: tuple[str, ...] | None  # With None, the layout decides.
    identity: LeafTemplate
    has_options: bool


Entry = tuple[LeafTemplate, Mapping[str, Any]]  # It is an identity with the user's options for it.


def wanted_leaves(variables: Mapping[str, Any], layout: Layout, groups: Sequence[HostGroup]) -> list[LeafSettings]:
    options = _options_by_name(variables, layout)
    entries: list[Entry] = []
    for identity in layout.identities:
        if set(identity.held_by) & set(groups):
            entries.append((identity, options.get(_label(identity, layout), {})))
    is_signer = HostGroup.AUTHORITY in groups and variables["signer_address"]
    if is_signer and as_boolean(variables["signer_generate_certificate"]):
        entries.append(_signer_entry(variables["signer_address"], layout))
    entries += _extra_entries(as_list(variables["extra_certificates"]), layout, groups)
    names = Names(variables, groups)
    return [_leaf_settings(identity, own, names, layout, variables) for identity, own in entries]


def _signer_entry(address: object, layout: Layout) -> Entry:
    identity = LeafTemplate(
        name=SIGNER,
        issuer=layout.server_ca,
        held_by=(),
        common_name=SIGNER,
        usages=(Usage.SERVER,),
        sans=tuple(checked_hosts([address], "`pki_signer_address`")),
    )
    return identity, {"action": SIGNER}


def _extra_entries(extras: Sequence[Mapping[str, Any]], layout: Layout, groups: Sequence[HostGroup]) -> Iterator[Entry]:
    taken = _files_of(layout, groups)
    for extra in extras:
        identity = _extra_identity(extra, layout)
        pair = layout.pair(identity.name, kubeconfig=bool(identity.server))
        is_reserved = is_our_record(identity.name) or is_key(pair.public)
        if is_reserved or taken & {pair.public, pair.key}:
            raise KeelsonError(f"The extra certificate {quoted(identity.name)} has a name that is taken. Rename it.")
        taken.add(pair.key)
        yield identity, extra


def _files_of(layout: Layout, groups: Sequence[HostGroup]) -> set[str]:
    files = {layout.pair(SIGNER).key}
    for trust_root in layout.trust_roots.values():
        files |= {trust_root.pair.key, trust_root.signing}
    for identity in layout.identities:
        if set(identity.held_by) & set(groups):
            files.add(layout.pair(identity.name, kubeconfig=bool(identity.server)).key)
    return files


def permissions_of(options: Mapping[str, Any], variables: Mapping[str, Any], usual_owner: str) -> Permissions:
    mode = options.get("mode")
    if mode is not None and not re.fullmatch(r"0?[46][046]0", str(mode)):
        raise KeelsonError(f'A key\'s `mode` is a quoted string such as "0640", closed to others, not {quoted(mode)}.')
    owner = options.get("owner") or variables["owner"]
    return Permissions(str(owner or usual_owner), int(str(mode or 0), 8), if_known=not owner)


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


def _label(identity: LeafTemplate, layout: Layout) -> str:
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


def _leaf_settings(
    identity: LeafTemplate, own: Mapping[str, Any], names: Names, layout: Layout, variables: Mapping[str, Any]
) -> LeafSettings:
    leaf = _leaf(identity, own, names, layout, variables)
    by_path = None
    if identity.server and layout.embeds:
        leaf = replace(leaf, server=names.url(identity.server), server_ca=layout.server_ca)
    elif identity.server:
        root = variables["root"] or layout.root
        files = (layout.server_ca_file, leaf.pair.public, leaf.pair.key)
        paths = tuple(str(PurePosixPath(root, file)) for file in files)
        by_path = KubeconfigByPath(layout.kubeconfig(identity.name), names.url(identity.server), identity.name, paths)
    actions = None if own.get("action") is None else tuple(map(str, as_list(own["action"])))
    return LeafSettings(
        leaf, by_path, permissions_of(own, variables, identity.owner or layout.owner), actions, identity, bool(own)
    )


def _leaf(
    identity: LeafTemplate, own: Mapping[str, Any], names: Names, layout: Layout, variables: Mapping[str, Any]
) -> Leaf:
    what = f"of the extra certificate {quoted(identity.name)}"
    key_type = checked_key_type(variables["key_type"], "`pki_key_type`")
    days = _days(identity, own, layout, variables)
    # A node's name can be longer than X.509 allows a common name to be, and Kubernetes needs it whole.
    common_name = names.fill(identity.common_name)[0]
    if "node}" not in identity.common_name:
        common_name = checked_subject(str(own.get("common_name") or common_name))
    has_fixed_subject = own.get("organizations") is not None
    organizations = as_list(own["organizations"] if has_fixed_subject else identity.organization)
    sans = [san for template in identity.sans for san in names.fill(template)]
    return Leaf(
        pair=layout.pair(identity.name, kubeconfig=bool(identity.server)),
        issuer=identity.issuer,
        common_name=common_name,
        organizations=tuple(dict.fromkeys(checked_subject(str(text)) for text in organizations)),
        usages=identity.usages,
        sans=tuple(dict.fromkeys(sans)),
        key_type=checked_key_type(own.get("key_type") or key_type, f"`key_type` {what}"),
        days=days,
        has_fixed_days=bool(variables["leaf_days"] or own.get("days")),
        has_fixed_subject=has_fixed_subject,
    )


def _days(identity: LeafTemplate, own: Mapping[str, Any], layout: Layout, variables: Mapping[str, Any]) -> int:
    if own.get("days") is not None:
        return checked_days(own["days"], f"`days` of the extra certificate {quoted(identity.name)}")
    if variables["leaf_days"] is not None:
        return checked_days(variables["leaf_days"], "`pki_leaf_days`")
    return identity.days or layout.leaf_days


def _extra_identity(extra: Mapping[str, Any], layout: Layout) -> LeafTemplate:
    name = str(extra["name"])
    what = f"the extra certificate {quoted(name)}"
    usages = tuple(map(Usage, dict.fromkeys(as_list(extra.get("usages") or "client"))))
    usual_issuer = layout.client_ca if Usage.CLIENT in usages else layout.server_ca
    identity = LeafTemplate(
        name=name,
        issuer=extra.get("issuer") or usual_issuer,
        held_by=(),
        common_name=name,
        usages=usages,
        sans=tuple(checked_hosts(as_list(extra.get("sans")), f"`sans` of {what}", wildcards=True)),
        server=DialledServer.ENDPOINT if as_boolean(extra.get("kubeconfig")) else None,
    )
    _check_extra(identity, what, layout)
    return identity


def _check_extra(identity: LeafTemplate, what: str, layout: Layout) -> None:
    pattern = _FILE_NAME if identity.server else f"{_FILE_NAME}(/{_FILE_NAME})?"
    if not re.fullmatch(pattern, identity.name, re.ASCII):
        raise KeelsonError(f"The name of {what} must be a plain file name, with no suffix.")
    if identity.issuer not in layout.ca_names:
        raise KeelsonError(f"The issuer of {what} must be one of: {listed(layout.ca_names)}.")
    if Usage.SERVER in identity.usages and not identity.sans:
        raise KeelsonError(f"To serve TLS, {what} needs `sans`: clients ignore the common name.")
    can_log_in = identity.issuer == layout.client_ca and Usage.CLIENT in identity.usages
    if identity.server and not can_log_in:
        raise KeelsonError(f"To be a kubeconfig, {what} needs the issuer {layout.client_ca} and the usage client.")
