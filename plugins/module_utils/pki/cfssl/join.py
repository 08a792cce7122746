"""Gets a host its certificates from a cfssl signer, with no authority in the inventory.

Keys stay in memory until every certificate is in hand and checked, so a failure leaves the folder as it was.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.files import PRIVATE, locked, write_atomically
from ...core.notices import Code, Notice
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.threads import each
from ..config.settings import Settings, parse_settings
from ..host.folder import Folder, read_file
from ..host.inspect import inspect
from ..host.install import install
from ..host.state_files import StateFiles
from ..model.facts import FileFacts
from ..model.layout import HostGroup
from ..model.plans import Authority, HostPlan, Leaf, SignedBundle
from ..model.stored import JOIN_STATE, JoinState, SignerEndpoint
from ..planning.clusters import Host
from ..planning.host_plan import plan_host
from ..planning.takeover import as_found
from ..planning.trust_roots import LoadedTrustRoot
from ..restart.restarts import HostRestarts
from ..x509.certificates import Certificate, public_id
from ..x509.differences import differences
from ..x509.issuing import make_request
from ..x509.keys import generate, key_id, private_pem, public_pem
from .client import Cfssl
from .token import bare_token

TOKEN = "apitoken.secret"


@dataclass(frozen=True)
class Trust:
    """What vouches for a signer's CA when the host does not hold it yet."""

    pins: tuple[str, ...] = ()
    on_first_use: bool = False


def join(join_state: JoinState, token: str, trust: Trust, *, check_mode: bool) -> Report:
    token = bare_token(token)
    variables = json.loads(join_state.variables)
    settings = _settings(variables, join_state.signer)
    signer = Cfssl(join_state.signer, token)
    found = replace(inspect(settings), join_state_is_stale=False)
    host = Host(join_state.host, str(variables["cluster"] or ""), settings.groups, settings, found)

    ca = signer.ca()
    bundle = _trusted_bundle(ca, host, trust)
    roots = {settings.layout.server_ca: LoadedTrustRoot(ca.key_id, ca, bundle)}
    no_authority = Authority(host="", folder_spec=settings.folder_spec, trust_roots={}, key_type="", days=0)
    host = as_found(host, roots, is_bootstrap=True)
    host_plan = plan_host(host, no_authority, roots, datetime.now(timezone.utc))
    signer.check_token(_profile(settings.leaves[0], join_state.signer), "".join(bundle))

    warnings = list(host_plan.warnings)
    outcomes = list(host_plan.outcomes)
    if host_plan.has_work and not check_mode:
        issued = each(lambda leaf: _obtain(leaf, signer, join_state.signer, ca, bundle), host_plan.issue)
        warnings += _ca_ends_first(ca, issued)
        outcomes = _install(host_plan, issued, settings.layout.server_ca, ca, bundle)
    outcomes += _make_service_account_key(host, variables, check_mode=check_mode)
    lasting = replace(join_state, variables=settings.persisted_variables)
    outcomes += _remember(lasting, token, settings, check_mode=check_mode)
    if not check_mode and not any(outcome.action is Action.FAILED for outcome in outcomes):
        outcomes += HostRestarts(replace(settings.restart_plan, host=host.name)).run().outcomes
    outcomes += _ca_ends_soon(ca, host)
    return Report(tuple(outcomes), tuple(warnings), {"ca_pin": f"sha256:{ca.key_id}"})


def _settings(variables: Mapping[str, Any], signer: SignerEndpoint) -> Settings:
    """Returns the host's settings, cut down to what a signer with one CA can give."""
    settings = parse_settings({**variables, "groups": set(variables["groups"]) - {HostGroup.AUTHORITY.value}})
    if not _needs_one_ca(settings):
        raise KeelsonError(
            "The signer offers one CA and no shared key, so in this layout only a host that is in kube_node alone "
            "can join. Use pki_bootstrap for the others."
        )
    leaves = tuple(
        replace(leaf, days=0, has_fixed_days=False, any_usage=bool(signer.profile)) for leaf in settings.leaves
    )
    copies = tuple(copy for copy in settings.copies if copy.trust_root == settings.layout.server_ca)
    return replace(settings, leaves=leaves, copies=copies)


def _needs_one_ca(settings: Settings) -> bool:
    layout = settings.layout
    if {leaf.issuer for leaf in settings.leaves} != {layout.server_ca}:
        return False
    return len(layout.ca_names) == 1 or settings.groups == (HostGroup.NODE,)


def _trusted_bundle(ca: Certificate, host: Host, trust: Trust) -> tuple[str, ...]:
    """Returns what the host should trust. It keeps what it has, since in a rotation the signer shows only one CA."""
    file = host.settings.layout.server_ca_file
    installed = host.found.files.get(file, FileFacts()).certificates
    installed_keys = set(map(public_id, installed))
    if ca.key_id in installed_keys:
        _check_pins(ca, installed_keys, trust)
        return installed
    _check_pins(ca, {ca.key_id}, trust)
    if installed:
        raise KeelsonError(f"The signer's CA is not the one in {file}. To move the host to it, empty `pki_root`.")
    if not (trust.pins or trust.on_first_use):
        raise KeelsonError("Nothing vouches for the signer's CA. Set `pki_ca_pin`, or `pki_trust_on_first_use`.")
    if not (ca.can_sign and ca.is_signed_by(ca)):
        # A pin covers the key alone, so the rest of the certificate has to be signed by that key.
        raise KeelsonError(f"The signer's certificate is no root CA. Put it in {file} yourself, and join again.")
    return (ca.pem,)


def _check_pins(ca: Certificate, key_ids: set[str], trust: Trust) -> None:
    pins = {pin.strip().lower().removeprefix("sha256:") for pin in trust.pins}
    if pins and not pins & key_ids:
        raise KeelsonError(f"The signer's CA is sha256:{ca.key_id}, which is not `pki_ca_pin`. It may be an impostor.")


def _ca_ends_first(ca: Certificate, issued: Sequence[tuple[bytes, Certificate]]) -> Iterator[Notice]:
    if any(certificate.not_after > ca.not_after for _key, certificate in issued):
        text = f"The CA expires on {ca.not_after:%Y-%m-%d}, before the certificates that it signs. Rotate it."
        yield Code.PKI_CA_ENDS_EARLY.notice(text)


def _ca_ends_soon(ca: Certificate, host: Host) -> Iterator[Outcome]:
    name, options = host.settings.layout.server_ca, host.settings.options
    ends_soon = ca.not_after < datetime.now(timezone.utc) + timedelta(options.warn_days)
    if ends_soon and not options.accept.covers(f"expiry:{name}"):
        cause = f"It expires on {ca.not_after:%Y-%m-%d}. Rotate it, or add to `pki_accept`: expiry:{name}."
        yield Outcome.failure(Ref("CertificateAuthority", host.name, name), cause)


def _profile(leaf: Leaf, signer: SignerEndpoint) -> str:
    return signer.profile or "-".join(sorted(usage.value for usage in leaf.usages))


def _obtain(
    leaf: Leaf, signer: Cfssl, endpoint: SignerEndpoint, ca: Certificate, bundle: Iterable[str]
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
    host_plan: HostPlan,
    issued: Sequence[tuple[bytes, Certificate]],
    ca_name: str,
    ca: Certificate,
    bundle: Iterable[str],
) -> list[Outcome]:
    folder = Folder(host_plan.folder_spec)
    certificates = {}
    with locked(folder.root):
        for leaf, (key, certificate) in zip(host_plan.issue, issued):
            folder.finish(leaf.pair)
            folder.stage_key(leaf.pair, key)
            certificates[leaf.pair.public] = certificate.pem
    signed = SignedBundle({ca_name: ca.pem}, {ca_name: "".join(bundle)}, certificates, sealed_keys={})
    return list(install(host_plan, signed).outcomes)


def _make_service_account_key(host: Host, variables: Mapping[str, Any], *, check_mode: bool) -> list[Outcome]:
    """Makes the key on a lone, new control plane. cfssl cannot hand it from host to host."""
    layout, folder = host.settings.layout, Folder(host.settings.folder_spec)
    pair = layout.trust_roots[layout.service_account].pair
    ref = Ref("Key", host.name, pair.key)
    if HostGroup.CONTROL_PLANE not in host.groups or pair.key in host.found.files:
        return []
    if int(variables["control_planes"]) > 1 or pair.public in host.found.files:
        return [Outcome.failure(ref, "It is missing, and must be the one that the cluster uses. Copy it here.")]
    if not check_mode:
        key = generate(host.settings.key_type)
        with locked(folder.root):
            folder.stage_key(pair, private_pem(key))
            folder.swap(pair, public_pem(key.public_key()).encode())
    return [Outcome(ref, Action.CREATED, ("missing",))]


def _remember(join_state: JoinState, token: str, settings: Settings, *, check_mode: bool) -> list[Outcome]:
    """Stores what the host's timer needs in order to renew."""
    state_files = StateFiles(settings.folder_spec)
    prefix = settings.folder_spec.prefix
    token_file = Path(settings.root, prefix, TOKEN)
    found = read_file(token_file)
    old_token = bare_token(found[0].decode(errors="replace")) if found else None
    actions = {TOKEN: _action(old_token, token), JOIN_STATE: _action(state_files.join_state(), join_state)}
    if not check_mode:
        with locked(Path(settings.root)):
            if actions[TOKEN].is_change:
                write_atomically(token_file, token.encode(), PRIVATE)
            if actions[JOIN_STATE].is_change:
                state_files.write_join_state(join_state)
    return [Outcome(Ref("Record", join_state.host, prefix + name), action) for name, action in actions.items()]


def _action(found: object, wanted: object) -> Action:
    if found is None:
        return Action.CREATED
    return Action.UNCHANGED if found == wanted else Action.UPDATED
