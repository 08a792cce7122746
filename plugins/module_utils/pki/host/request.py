"""Stages new keys, which never leave the host, and asks for their certificates."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ...core.files import locked
from ...core.threads import each
from ..model.plans import FileKind, HostPlan, Leaf, SigningRequest
from ..x509.issuing import make_request
from ..x509.key_transport import new_transport_key, public_part
from ..x509.keys import DamagedError, generate, load_private, private_pem, type_of
from .folder import Folder

if TYPE_CHECKING:
    from ..x509.keys import PrivateKey


def request(host_plan: HostPlan) -> SigningRequest:
    folder = Folder(host_plan.folder_spec)
    with locked(folder.root):
        keys = each(lambda leaf: _staged_key(folder, leaf), host_plan.issue)
        csrs = {leaf.pair.public: make_request(key) for leaf, key in zip(host_plan.issue, keys)}
        gets_a_key = any(copy.kind is FileKind.KEY for copy in host_plan.copies)
        return SigningRequest(csrs, public_part(transport_key(folder)) if gets_a_key else None)


def _staged_key(folder: Folder, leaf: Leaf) -> PrivateKey:
    """Stages a key. A spare from an interrupted or overlapping run is used again, so that run's certificate fits."""
    folder.finish(leaf.pair)
    with suppress(DamagedError):
        spare = load_private(folder.staged_key(leaf.pair) or b"")
        if type_of(spare.public_key()) == leaf.key_type:
            return spare
    key = generate(leaf.key_type)
    folder.stage_key(leaf.pair, private_pem(key))
    return key


def transport_key(folder: Folder) -> bytes:
    """Returns the one-time key to which shared keys are encrypted on their way to this host."""
    key = folder.staged_key(folder.transport)
    if key is None:
        key = new_transport_key()
        folder.stage_key(folder.transport, key)
    return key
