"""Step 4, on the authority: grant one host what its order lists, and nothing that it merely asks for."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from ..core.errors import KeelsonError
from ..core.files import locked
from ..core.threads import each
from .certificates import Certificate, load_certificates
from .folder import Folder
from .identities import ANCHORS, Anchor
from .issuing import issue, make_ca
from .keys import DamagedError, generate, key_id, load_private, private_pem, public_pem
from .messages import Authority, Grant, Order, Request
from .sealing import seal

if TYPE_CHECKING:
    from .keys import PrivateKey


@dataclass(frozen=True, repr=False)
class _Signer:
    key: PrivateKey
    certificate: Certificate | None

    @property
    def public(self) -> str:
        return self.certificate.pem if self.certificate else public_pem(self.key.public_key())


def sign(order: Order, request: Request) -> Grant:
    folder, now = Folder(order.authority.root), datetime.now(timezone.utc).replace(microsecond=0)
    with locked(folder.root):
        signers = dict(
            zip(ANCHORS, each(lambda anchor: _signer(folder, anchor, order.authority, now), ANCHORS.values()))
        )
    certificates = {}
    for leaf in order.issue:
        signer = signers[leaf.issuer]
        if signer.certificate is None or leaf.pair.public not in request.csrs:
            raise KeelsonError(f"{order.host} sent no request for {leaf.pair.public}. Run again.")
        csr = request.csrs[leaf.pair.public]
        certificates[leaf.pair.public] = issue(leaf, csr, signer.certificate, signer.key, now).pem
    receiver = request.transport_key or ""
    sealed = {name: seal(private_pem(signers[name].key), receiver, ANCHORS[name].pair.key) for name in order.share}
    return Grant({name: signer.public for name, signer in signers.items()}, certificates, sealed)


def _signer(folder: Folder, anchor: Anchor, authority: Authority, now: datetime) -> _Signer:
    """An anchor that may be made can exist by now, since the first host's turn made it."""
    pair, planned = anchor.pair, authority.key_ids[anchor.name]
    folder.finish(pair)
    key_pem, public = folder.content(pair, pair.key), folder.content(pair, pair.public)
    if key_pem is None and public is None and not planned:
        return _create(folder, anchor, authority, now)
    changed = KeelsonError(f"{folder.root / pair.key} or its certificate changed since the plan was made. Run again.")
    try:
        signer = _Signer(
            load_private(key_pem or b""), load_certificates(public or b"")[0] if anchor.common_name else None
        )
    except DamagedError:
        raise changed from None
    found = key_id(signer.key.public_key())
    if planned not in ("", found) or (signer.certificate and signer.certificate.key_id != found):
        raise changed
    return signer


def _create(folder: Folder, anchor: Anchor, authority: Authority, now: datetime) -> _Signer:
    key = generate(authority.key_type)
    signer = _Signer(key, make_ca(anchor.common_name, key, authority.days, now) if anchor.common_name else None)
    folder.stage_key(anchor.pair, private_pem(key))
    folder.swap(anchor.pair, signer.public.encode())
    return signer
