"""Step 5, on each host: check what was granted against what was ordered, and put it in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..core.errors import KeelsonError
from ..core.files import locked
from ..core.outcomes import Outcome, Report
from .certificates import load_certificate, public_id
from .folder import Folder
from .identities import Pair
from .journal import Journal
from .judge import differences
from .keys import DamagedError, is_key_for
from .kubeconfigs import Kubeconfig, render_pointer, trusting
from .messages import Copy, Form, Grant, Leaf, Order
from .sealing import unseal

_OVERLAP = "Another run may have replaced it. Run again."


def install(order: Order, grant: Grant) -> Report:
    folder, journal = Folder(order.place), Journal(order.place)
    failures = {}
    with locked(folder.root):
        journal.write_record(order.record)  # first, so that a half-filled folder is known to be ours
        if order.actions:  # before the files, so that no death can lose one
            journal.write_pending({**dict.fromkeys(order.actions, False), **journal.pending()})
        if order.variables and (joined := journal.membership()):  # or its timer would undo what follows
            journal.write_membership(replace(joined, variables=order.variables))
        for pair in order.unfinished:
            folder.finish(pair)
        for file, write in _writes(folder, order, grant):
            try:
                write()
            except KeelsonError as error:
                failures[file] = error
        if not failures:
            for pair in (*order.unfinished, *(leaf.pair for leaf in order.issue), folder.transport):
                folder.tidy(pair)
    planned = [change.outcome(order.host) for change in order.changes]
    return Report(tuple(Outcome.failure(o.ref, failures[o.ref.name]) if o.ref.name in failures else o for o in planned))


def _writes(folder: Folder, order: Order, grant: Grant) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each write, with the file whose outcome it decides."""
    for copy in order.copies:
        yield copy.file, partial(_install_copy, folder, copy, grant)
    for leaf in order.issue:
        yield leaf.pair.public, partial(_install_leaf, folder, leaf, grant)
    for pointer in order.pointers:
        yield pointer.file, partial(folder.write, pointer.file, render_pointer(pointer))
    for file in order.retrust:
        yield file, partial(_retrust, folder, file, grant)
    for change in order.changes:
        for file in change.repair:
            yield change.file, partial(folder.repair, file)


def _install_copy(folder: Folder, copy: Copy, grant: Grant) -> None:
    public, pair = grant.anchors[copy.anchor], Pair(copy.signing or copy.file, copy.file)
    if copy.form is not Form.KEY:
        folder.write(copy.file, (grant.bundles[copy.anchor] if copy.form is Form.BUNDLE else public).encode())
        return
    if is_key_for(folder.content(pair, copy.file), public_id(public)):
        folder.repair(copy.file)
        return
    key = unseal(grant.sealed_keys[copy.file], folder.staged_key(folder.transport) or b"", copy.file)
    if key is None or not is_key_for(key, public_id(public)):
        raise KeelsonError(f"It was not sealed to this host's transport key. {_OVERLAP}")
    if copy.signing:
        folder.stage_key(pair, key)
        folder.swap(pair, public.encode())
    else:
        folder.write(copy.file, key)


def _install_leaf(folder: Folder, leaf: Leaf, grant: Grant) -> None:
    certificate = load_certificate(grant.certificates[leaf.pair.public])
    if wrong := list(differences(leaf, certificate, load_certificate(grant.anchors[leaf.issuer]))):
        raise KeelsonError(f"The authority issued something else than was ordered: {'; '.join(wrong)}.")
    key = folder.staged_key(leaf.pair)
    if key is None or not is_key_for(key, certificate.key_id):
        if is_key_for(_installed_key(folder, leaf), certificate.key_id):
            return  # an overlapping run got a certificate for the same key, and was faster
        raise KeelsonError(f"The key that was staged for it is gone. {_OVERLAP}")
    if leaf.server:
        config = Kubeconfig(leaf.server, grant.bundles[leaf.issuer].encode(), certificate.pem.encode(), key)
        folder.write(leaf.pair.public, config.render(leaf.common_name))
    else:
        folder.swap(leaf.pair, certificate.pem.encode())


def _retrust(folder: Folder, file: str, grant: Grant) -> None:
    folder.write(file, trusting(folder.content(Pair(file, ""), file) or b"", grant.bundles["ca"]))


def _installed_key(folder: Folder, leaf: Leaf) -> bytes | None:
    if not leaf.server:
        return folder.content(leaf.pair, leaf.pair.key)
    with suppress(DamagedError):
        return Kubeconfig.parse(folder.content(leaf.pair, leaf.pair.public) or b"").key
    return None
