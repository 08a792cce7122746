"""Step 4, on the authority: grant one host what its order lists, and nothing that it merely asks for."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from ..core.errors import KeelsonError
from ..core.files import locked
from ..core.threads import each
from .certificates import Certificate, load_certificate, load_certificates, public_id
from .folder import Folder
from .issuing import issue, make_ca
from .journal import Journal
from .keys import DamagedError, generate, is_key_for, key_id, load_private, private_pem, public_pem
from .messages import Authority, Form, Grant, Order, Request, Stored
from .sealing import seal

if TYPE_CHECKING:
    from .keys import PrivateKey


@dataclass(frozen=True, repr=False)
class Signer:
    key: PrivateKey
    certificate: Certificate | None

    @property
    def public(self) -> str:
        return self.certificate.pem if self.certificate else public_pem(self.key.public_key())


def sign(order: Order, request: Request) -> Grant:
    authority, now = order.authority, datetime.now(timezone.utc).replace(microsecond=0)
    folder, journal = Folder(authority.place), Journal(authority.place)
    with locked(folder.root):
        if journal.rotations() != authority.rotations:
            raise KeelsonError("A rotation has moved on since the plan was made. Run again.")
        journal.renew_lease()
        signers = dict(zip(authority.anchors, each(lambda name: signer_of(name, authority, now), authority.anchors)))
        issued = {}
        for leaf in order.issue:
            signer, file = signers[leaf.issuer], leaf.pair.public
            if signer.certificate is None or file not in request.csrs:
                raise KeelsonError(f"{order.host} sent no request for {file}. Run again.")
            issued[file] = issue(leaf, request.csrs[file], signer.certificate, signer.key, now)
        if issued:
            journal.log_issued(order.host, issued.items())
    anchors = {name: signer.public for name, signer in signers.items()}
    keys = [copy for copy in order.copies if copy.form is Form.KEY]
    return Grant(
        anchors=anchors,
        bundles={**anchors, **{name: "".join(rotation.bundle) for name, rotation in authority.rotations.items()}},
        certificates={file: certificate.pem for file, certificate in issued.items()},
        sealed_keys={
            c.file: seal(private_pem(signers[c.anchor].key), request.transport_key or "", c.file) for c in keys
        },
    )


def signer_of(name: str, authority: Authority, now: datetime) -> Signer:
    """An anchor that may be made can exist by now, since the first host's turn made it."""
    folder, stored = Folder(authority.place), authority.anchors[name]
    pair = stored.pair
    folder.finish(pair)
    key_pem, public = folder.content(pair, pair.key), folder.content(pair, pair.public)
    if key_pem is None and public is None and not stored.key_id:
        return _create(folder, stored, authority, now)
    if rotation := authority.rotations.get(name):
        public, coming = rotation.signer.encode(), Journal(authority.place).next_key(name)
        if not is_key_for(key_pem, public_id(rotation.signer)):
            key_pem = folder.content(coming, coming.key)
    changed = KeelsonError(f"{folder.root / pair.key} or its certificate changed since the plan was made. Run again.")
    try:
        signer = Signer(load_private(key_pem or b""), load_certificates(public or b"")[0] if stored.subject else None)
    except DamagedError:
        raise changed from None
    found = key_id(signer.key.public_key())
    if stored.key_id not in ("", found) or (signer.certificate and signer.certificate.key_id != found):
        raise changed
    return signer


def successor(old: Signer, authority: Authority, now: datetime) -> Signer:
    key = generate(authority.key_type)
    return Signer(key, make_ca(load_certificate(old.public), key, authority.days, now) if old.certificate else None)


def _create(folder: Folder, stored: Stored, authority: Authority, now: datetime) -> Signer:
    key = generate(authority.key_type)
    signer = Signer(key, make_ca(stored.subject, key, authority.days, now) if stored.subject else None)
    folder.stage_key(stored.pair, private_pem(key))
    folder.swap(stored.pair, signer.public.encode())
    return signer
