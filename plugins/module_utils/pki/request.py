"""Step 3, on each host: stage new keys, which never leave it, and ask for their certificates."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ..core.files import locked
from ..core.threads import each
from .folder import Folder
from .issuing import make_request
from .keys import DamagedError, generate, load_private, private_pem, type_of
from .messages import Form, Leaf, Order, Request
from .sealing import new_transport_key, public_part

if TYPE_CHECKING:
    from .keys import PrivateKey


def request(order: Order) -> Request:
    folder = Folder(order.place)
    with locked(folder.root):
        keys = each(lambda leaf: _staged_key(folder, leaf), order.issue)
        csrs = {leaf.pair.public: make_request(key) for leaf, key in zip(order.issue, keys)}
        gets_a_key = any(copy.form is Form.KEY for copy in order.copies)
        return Request(csrs, public_part(transport_key(folder)) if gets_a_key else None)


def _staged_key(folder: Folder, leaf: Leaf) -> PrivateKey:
    """A spare from an interrupted or overlapping run is used again, so that run's certificate fits too."""
    folder.finish(leaf.pair)
    with suppress(DamagedError):
        spare = load_private(folder.staged_key(leaf.pair) or b"")
        if type_of(spare.public_key()) == leaf.key_type:
            return spare
    key = generate(leaf.key_type)
    folder.stage_key(leaf.pair, private_pem(key))
    return key


def transport_key(folder: Folder) -> bytes:
    key = folder.staged_key(folder.transport)
    if key is None:
        key = new_transport_key()
        folder.stage_key(folder.transport, key)
    return key
