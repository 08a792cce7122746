"""Gives one host what the plan lists for it, and nothing that it merely asks for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import KeelsonError
from ...core.files import locked
from ...core.threads import each
from ..host.folder import Folder
from ..host.state_files import StateFiles
from ..model.plans import Authority, FileKind, HostPlan, SignedBundle, SigningRequest, TrustRootFiles
from ..model.stored import next_key
from ..x509.certificates import Certificate, load_certificate, load_certificates, public_id
from ..x509.issuing import issue, make_ca
from ..x509.key_transport import seal
from ..x509.keys import DamagedError, generate, is_key_for, key_id, load_private, private_pem, public_pem

if TYPE_CHECKING:
    from ..x509.keys import PrivateKey


@dataclass(frozen=True, repr=False)
class SigningKey:
    """The private key of a trust root, with its certificate if it is a CA."""

    key: PrivateKey
    certificate: Certificate | None

    @property
    def public(self) -> str:
        return self.certificate.pem if self.certificate else public_pem(self.key.public_key())


def sign(host_plan: HostPlan, request: SigningRequest) -> SignedBundle:
    authority = host_plan.authority
    state_files = StateFiles(authority.folder_spec)
    now = datetime.now(timezone.utc).replace(microsecond=0)
    with locked(Path(authority.folder_spec.root)):
        if state_files.rotations() != authority.rotations:
            raise KeelsonError("A rotation has moved on since the plan was made. Run again.")
        state_files.renew_lease()
        loaded = each(lambda name: load_signing_key(name, authority, now), authority.trust_roots)
        keys = dict(zip(authority.trust_roots, loaded))
        issued = _issue_all(host_plan, request, keys, now)
        if issued:
            state_files.log_issued(host_plan.host, issued.items())
    signers = {name: key.public for name, key in keys.items()}
    in_rotation = {name: "".join(rotation.bundle) for name, rotation in authority.rotations.items()}
    return SignedBundle(
        signers=signers,
        bundles=signers | in_rotation,
        certificates={file: certificate.pem for file, certificate in issued.items()},
        sealed_keys=_seal_shared_keys(host_plan, request, keys),
    )


def _issue_all(
    host_plan: HostPlan, request: SigningRequest, keys: Mapping[str, SigningKey], now: datetime
) -> dict[str, Certificate]:
    issued = {}
    for leaf in host_plan.issue:
        issuer, file = keys[leaf.issuer], leaf.pair.public
        if issuer.certificate is None or file not in request.csrs:
            raise KeelsonError(f"{host_plan.host} sent no request for {file}. Run again.")
        issued[file] = issue(leaf, request.csrs[file], issuer.certificate, issuer.key, now)
    return issued


def _seal_shared_keys(host_plan: HostPlan, request: SigningRequest, keys: Mapping[str, SigningKey]) -> dict[str, str]:
    sealed = {}
    for copy in host_plan.copies:
        if copy.kind is FileKind.KEY:
            pem = private_pem(keys[copy.trust_root].key)
            sealed[copy.file] = seal(pem, request.transport_key or "", copy.file)
    return sealed


def load_signing_key(name: str, authority: Authority, now: datetime) -> SigningKey:
    """Returns the key that signs now, and creates it if the plan allows that and no earlier host's turn has."""
    folder = Folder(authority.folder_spec)
    stored = authority.trust_roots[name]
    pair = stored.pair
    folder.finish(pair)
    key_pem = folder.content(pair, pair.key)
    public = folder.content(pair, pair.public)
    if key_pem is None and public is None and not stored.key_id:
        return _create(folder, stored, authority, now)
    if rotation := authority.rotations.get(name):
        public = rotation.signer.encode()
        if not is_key_for(key_pem, public_id(rotation.signer)):  # The new key has not moved to its place yet.
            spare = next_key(authority.folder_spec.prefix, name)
            key_pem = folder.content(spare, spare.key)
    signing_key = _as_planned(stored, key_pem or b"", public or b"")
    if signing_key is None:
        raise KeelsonError(f"{folder.root / pair.key} or its certificate changed since the plan was made. Run again.")
    return signing_key


def _as_planned(stored: TrustRootFiles, key_pem: bytes, public: bytes) -> SigningKey | None:
    """Returns None unless the key is sound, is the one that the plan saw, and matches its certificate."""
    try:
        key = load_private(key_pem)
        certificate = load_certificates(public)[0] if stored.subject else None
    except DamagedError:
        return None
    found = key_id(key.public_key())
    if stored.key_id not in ("", found) or (certificate and certificate.key_id != found):
        return None
    return SigningKey(key, certificate)


def successor(old: SigningKey, authority: Authority, now: datetime) -> SigningKey:
    key = generate(authority.key_type)
    return SigningKey(key, make_ca(load_certificate(old.public), key, authority.days, now) if old.certificate else None)


def _create(folder: Folder, stored: TrustRootFiles, authority: Authority, now: datetime) -> SigningKey:
    key = generate(authority.key_type)
    signer = SigningKey(key, make_ca(stored.subject, key, authority.days, now) if stored.subject else None)
    folder.stage_key(stored.pair, private_pem(key))
    folder.swap(stored.pair, signer.public.encode())
    return signer
