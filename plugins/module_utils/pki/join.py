"""Gets a host its certificates from a cfssl signer, with no authority in the inventory.

Keys stay in memory until every certificate is in hand and checked, so a failure leaves the folder as it was.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import PRIVATE, locked, write_atomically
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.threads import each
from .anchors import Trusted
from .certificates import Certificate, public_id
from .cfssl import Cfssl
from .folder import Folder, read_file
from .identities import Role
from .inspect import inspect
from .install import install
from .inventory import Host
from .issuing import make_request
from .journal import MEMBERSHIP, Journal
from .judge import differences
from .keys import generate, key_id, private_pem, public_pem
from .messages import Authority, Endpoint, FileFacts, Grant, Leaf, Membership, Order
from .orders import order_for
from .restarts import Restarts
from .settings import Settings, parse_settings

TOKEN = "apitoken.secret"


@dataclass(frozen=True)
class Trust:
    pins: tuple[str, ...] = ()
    on_first_use: bool = False


def join(membership: Membership, token: str, trust: Trust, *, check_mode: bool) -> Report:
    variables = json.loads(membership.variables)
    settings = _settings(variables, membership.signer)
    signer, token = Cfssl(membership.signer, _bare(token)), _bare(token)
    found = replace(inspect(settings), joined_otherwise=False)
    host = Host(membership.host, str(variables["cluster"] or ""), settings.roles, settings, found)
    ca = signer.ca()
    bundle = _trusted_bundle(ca, host, trust)
    authority = Authority("", settings.place, {}, "", 0)
    order = order_for(host, authority, {"ca": Trusted(ca.key_id, ca, bundle)}, datetime.now(timezone.utc))
    signer.check_token(_profile(settings.leaves[0], membership.signer), "".join(bundle))
    warnings = list(order.warnings)
    if check_mode:
        outcomes = [change.outcome(host.name) for change in order.changes]
    else:
        issued = each(lambda leaf: _obtain(leaf, signer, membership.signer, ca, bundle), order.issue)
        if any(certificate.not_after > ca.not_after for _key, certificate in issued):
            warnings.append(
                f"The CA expires on {ca.not_after:%Y-%m-%d}, before the certificates that it signs. Rotate it."
            )
        outcomes = _install(order, issued, ca, bundle)
    outcomes += _make_service_account_key(host, variables, check_mode=check_mode)
    outcomes += _remember(replace(membership, variables=settings.lasting), token, settings, check_mode=check_mode)
    if not check_mode and not any(outcome.action is Action.FAILED for outcome in outcomes):
        outcomes += Restarts(replace(settings.duty, host=host.name)).run().outcomes
    return Report(tuple(outcomes), tuple(warnings), {"ca_pin": f"sha256:{ca.key_id}"})


def _settings(variables: Mapping[str, Any], signer: Endpoint) -> Settings:
    settings = parse_settings({**variables, "groups": set(variables["groups"]) - {Role.AUTHORITY.value}})
    is_single_ca = sum(bool(anchor.subject) for anchor in settings.layout.anchors.values()) == 1
    if not settings.leaves or (
        not is_single_ca and (settings.roles != (Role.NODE,) or {x.issuer for x in settings.leaves} != {"ca"})
    ):
        raise KeelsonError(
            "The signer offers one CA and no shared key, so in this layout only a host that is in kube_node alone "
            "can join. Use pki_bootstrap for the others."
        )
    leaves = tuple(replace(leaf, days=0, any_usage=bool(signer.profile)) for leaf in settings.leaves)
    return replace(settings, leaves=leaves, copies=tuple(copy for copy in settings.copies if copy.anchor == "ca"))


def _bare(token: str) -> str:
    return token.lstrip("\ufeff").strip()


def _trusted_bundle(ca: Certificate, host: Host, trust: Trust) -> tuple[str, ...]:
    """What the host already trusts is kept, since in a rotation the signer shows only one of the two."""
    file = host.settings.layout.anchors["ca"].pair.public
    held = host.found.files.get(file, FileFacts()).certificates
    pins = {pin.strip().lower().removeprefix("sha256:") for pin in trust.pins}
    is_held = ca.key_id in map(public_id, held)
    if pins and not pins & {ca.key_id, *map(public_id, held if is_held else ())}:
        raise KeelsonError(f"The signer's CA is sha256:{ca.key_id}, which is not `pki_ca_pin`. It may be an impostor.")
    if held and not is_held:
        raise KeelsonError(f"The signer's CA is not the one in {file}. To move the host to it, empty `pki_root`.")
    if not (pins or is_held or trust.on_first_use):
        raise KeelsonError("Nothing vouches for the signer's CA. Set `pki_ca_pin`, or `pki_trust_on_first_use`.")
    if not (ca.can_sign and ca.is_signed_by(ca)) and not is_held:
        # A pin covers the key alone, so the rest of the certificate has to be signed by that key.
        raise KeelsonError(f"The signer's certificate is no root CA. Put it in {file} yourself, and join again.")
    return held or (ca.pem,)


def _profile(leaf: Leaf, signer: Endpoint) -> str:
    return signer.profile or "-".join(sorted(usage.value for usage in leaf.usages))


def _obtain(
    leaf: Leaf, signer: Cfssl, endpoint: Endpoint, ca: Certificate, bundle: Iterable[str]
) -> tuple[bytes, Certificate]:
    key = generate(leaf.key_type)
    certificate = signer.sign(make_request(key, leaf), _profile(leaf, endpoint), "".join(bundle))
    wrong = list(differences(leaf, certificate, ca))
    if certificate.key_id != key_id(key.public_key()):
        wrong.append("it is for another key")
    if not certificate.not_before <= datetime.now(timezone.utc) < certificate.not_after:
        wrong.append("it is not valid now, so one of the two clocks is off")
    if wrong:
        raise KeelsonError(f"{signer} issued something else for {leaf.pair.public} than was asked: {'; '.join(wrong)}.")
    return private_pem(key), certificate


def _install(
    order: Order, issued: Sequence[tuple[bytes, Certificate]], ca: Certificate, bundle: Iterable[str]
) -> list[Outcome]:
    if not order.has_work:
        return [change.outcome(order.host) for change in order.changes]
    folder = Folder(order.place)
    with locked(folder.root):
        for leaf, (key, _certificate) in zip(order.issue, issued):
            folder.finish(leaf.pair)
            folder.stage_key(leaf.pair, key)
    certificates = {leaf.pair.public: certificate.pem for leaf, (_key, certificate) in zip(order.issue, issued)}
    return list(install(order, Grant({"ca": ca.pem}, {"ca": "".join(bundle)}, certificates, {})).outcomes)


def _make_service_account_key(host: Host, variables: Mapping[str, Any], *, check_mode: bool) -> list[Outcome]:
    """cfssl cannot hand it from host to host, so only a lone control plane makes its own, and only at first."""
    pair, folder = host.settings.layout.anchors["sa"].pair, Folder(host.settings.place)
    ref = Ref("Key", host.name, pair.key)
    if Role.CONTROL_PLANE not in host.roles or pair.key in host.found.files:
        return []
    if int(variables["control_planes"]) > 1 or pair.public in host.found.files:
        return [Outcome.failure(ref, "It is missing, and must be the one that the cluster uses. Copy it here.")]
    if not check_mode:
        key = generate(host.settings.key_type)
        with locked(folder.root):
            folder.stage_key(pair, private_pem(key))
            folder.swap(pair, public_pem(key.public_key()).encode())
    return [Outcome(ref, Action.CREATED, ("missing",))]


def _remember(membership: Membership, token: str, settings: Settings, *, check_mode: bool) -> list[Outcome]:
    journal, folder = Journal(settings.place), Path(settings.root, settings.place.records)
    old_token, old = read_file(folder / TOKEN), journal.membership()
    states = {TOKEN: (old_token and _bare(old_token[0].decode(errors="replace")), token), MEMBERSHIP: (old, membership)}
    due = [name for name, (found, wanted) in states.items() if found != wanted]
    if due and not check_mode:
        with locked(Path(settings.root)):
            if TOKEN in due:
                write_atomically(folder / TOKEN, token.encode(), PRIVATE)
            journal.write_membership(membership)
    actions = {name: Action.CREATED if states[name][0] is None else Action.UPDATED for name in due}
    return [
        Outcome(Ref("Record", membership.host, settings.place.records + name), actions.get(name, Action.UNCHANGED))
        for name in states
    ]
