"""Step 5, on each host: check what was granted against what was ordered, and put it in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from ..core.errors import KeelsonError
from ..core.files import locked
from ..core.outcomes import Outcome, Report
from .certificates import load_certificate
from .folder import TRANSPORT, Folder
from .identities import ANCHORS, Anchor
from .judge import differences
from .keys import DamagedError, key_id, load_private, load_public
from .kubeconfigs import Kubeconfig
from .messages import Grant, Leaf, Order
from .sealing import unseal

_OVERLAP = "Another run may have replaced it. Run again."


def install(order: Order, grant: Grant) -> Report:
    folder = Folder(order.root)
    failures = {}
    with locked(folder.root):
        folder.write_record(order.record)  # first, so that a half-filled folder is known to be ours
        for pair in order.unfinished:
            folder.finish(pair)
        for file, write in _writes(folder, order, grant):
            try:
                write()
            except KeelsonError as error:
                failures[file] = error
        if not failures:
            for pair in (*order.unfinished, *(leaf.pair for leaf in order.issue), TRANSPORT):
                folder.tidy(pair)
    planned = [change.outcome(order.host) for change in order.changes]
    return Report(tuple(Outcome.failure(o.ref, failures[o.ref.name]) if o.ref.name in failures else o for o in planned))


def _writes(folder: Folder, order: Order, grant: Grant) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each write, with the file whose outcome it decides."""
    for name in order.trust:
        file = ANCHORS[name].pair.public
        yield file, partial(folder.write, file, grant.anchors[name].encode())
    for name in order.share:
        yield ANCHORS[name].pair.key, partial(_install_key, folder, ANCHORS[name], grant)
    for leaf in order.issue:
        yield leaf.pair.public, partial(_install_leaf, folder, leaf, grant)
    for change in order.changes:
        for file in change.repair:
            yield change.file, partial(folder.repair, file)


def _install_key(folder: Folder, anchor: Anchor, grant: Grant) -> None:
    public = grant.anchors[anchor.name]
    wanted = load_certificate(public).key_id if anchor.common_name else key_id(load_public(public.encode()))
    if _is_key(folder.content(anchor.pair, anchor.pair.key), wanted):
        return
    key = unseal(grant.sealed_keys[anchor.name], folder.staged_key(TRANSPORT) or b"", anchor.pair.key)
    if key is None or not _is_key(key, wanted):
        raise KeelsonError(f"It was not sealed to this host's transport key. {_OVERLAP}")
    folder.write(anchor.pair.key, key)


def _install_leaf(folder: Folder, leaf: Leaf, grant: Grant) -> None:
    certificate = load_certificate(grant.certificates[leaf.pair.public])
    ca = load_certificate(grant.anchors[leaf.issuer])
    if wrong := list(differences(leaf, certificate, ca)):
        raise KeelsonError(f"The authority issued something else than was ordered: {'; '.join(wrong)}.")
    key = folder.staged_key(leaf.pair)
    if key is None or not _is_key(key, certificate.key_id):
        if _is_key(_installed_key(folder, leaf), certificate.key_id):
            return  # an overlapping run got a certificate for the same key, and was faster
        raise KeelsonError(f"The key that was staged for it is gone. {_OVERLAP}")
    if leaf.server:
        config = Kubeconfig(leaf.server, ca.pem.encode(), certificate.pem.encode(), key)
        folder.write(leaf.pair.public, config.render(leaf.common_name))
    else:
        folder.swap(leaf.pair, certificate.pem.encode())


def _installed_key(folder: Folder, leaf: Leaf) -> bytes | None:
    if not leaf.server:
        return folder.content(leaf.pair, leaf.pair.key)
    with suppress(DamagedError):
        return Kubeconfig.parse(folder.content(leaf.pair, leaf.pair.public) or b"").key
    return None


def _is_key(pem: bytes | None, wanted: str) -> bool:
    with suppress(DamagedError):
        return key_id(load_private(pem or b"").public_key()) == wanted
    return False
