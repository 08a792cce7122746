"""A connection that speaks the server's generation of the protocol: plain, sealed or signed."""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .address import Address
from .connection import Connection
from .dialing import Dialing, Generation
from .errors import RefusedError
from .identity import NEEDS_NEWER_CRYPTOGRAPHY
from .store import list_call
from .wire import Call, Opcode, Reply, Status

if TYPE_CHECKING:
    from .sealing import Seal

_WANTS_ENVELOPE = re.compile(rb"unsupported version 0|binding length=")
# Refusals that would meet every call. The server's own text is never passed on.
_REFUSALS = (
    (rb"binding length=|wrong channel", "is of the bound generation, which is not supported. Use a signed server"),
    (rb"unsupported version 0", "accepts only signed requests. Set `mnemonic` and `service_path`"),
    (rb"stale \(skew=-?([\d.hms]{1,20})", "finds our clock off by {0}, and allows 300s. Set both clocks right"),
    (
        rb"not-a-validator",
        "has not enrolled {node}. If another NodeID was enrolled, the mnemonic or the service path is wrong; "
        "otherwise add this one to KMS_CONSENSUS_VALIDATORS",
    ),
    (rb"not-an-operator", "lets {node} read but not write. Add it to KMS_CONSENSUS_OPERATORS"),
    (rb"replay-detected", "has seen our request before, so something in between repeats it. Check the network"),
    (rb"at capacity", "remembers too many requests to take another. Run again in 11 minutes"),
    (rb"signature verification failed|does not derive|does not match digest", "rejects our signature. Check its log"),
)


class Channel:
    def __init__(self, address: Address, dialing: Dialing) -> None:
        self._connection = Connection.open(address, dialing)
        self._dialing = dialing
        self._seal: Seal | None = None
        self._generation = Generation.PLAIN
        try:
            self._detect()
        except BaseException:
            self.close()
            raise

    def pipeline(self, calls: Iterable[Call]) -> Iterator[Reply]:
        for reply in self._exchange(calls):
            if reply.status == Status.FORBIDDEN:
                self._raise_refusal(reply.body)
            yield reply

    def close(self) -> None:
        self._connection.close()

    def _exchange(self, calls: Iterable[Call]) -> Iterator[Reply]:
        if self._seal is None:
            return self._connection.pipeline(calls)
        if (identity := self._dialing.identity) and self._generation is Generation.SIGNED:
            calls = (Call(c.opcode, identity.envelope(c, int(time.time()), secrets.token_bytes(16))) for c in calls)
        seal = self._seal
        return map(seal.open, self._connection.pipeline(Call(call.opcode, seal.close(call.body)) for call in calls))

    def _detect(self) -> None:
        minimum = self._dialing.minimum
        if minimum is Generation.SIGNED and self._dialing.identity is None:
            raise RefusedError("was sent nothing: `min_generation: signed` needs an identity. Set `mnemonic`")
        try:
            from .sealing import KeyExchange

            exchange = KeyExchange()
        except ImportError:  # the plain protocol needs no library
            if minimum > Generation.PLAIN:
                raise RefusedError(f"was sent nothing. {NEEDS_NEWER_CRYPTOGRAPHY.rstrip('.')}") from None
        else:
            if answer := self._connection.probe(Call(Opcode.KEY_EXCHANGE, exchange.offer)):
                self._seal, self._generation = exchange.finish(answer), Generation.SEALED
        if self._seal and self._dialing.identity:
            # A sealed server would read an envelope as a request with empty fields, so a bare one goes first.
            (reply,) = self._exchange([list_call("keelson.cluster", "probe")])
            if reply.status == Status.FORBIDDEN and _WANTS_ENVELOPE.search(reply.body):
                self._generation = Generation.SIGNED
        if self._generation < minimum:
            demand = "`min_generation`" if self._dialing.min_generation > self._generation else "an identity"
            raise RefusedError(
                f"speaks only the {self._generation.name.lower()} protocol, and {demand} demands at least "
                f"{minimum.name.lower()}. It is an old server, or a downgrade by something in between"
            )

    def _raise_refusal(self, body: bytes) -> None:
        for pattern, cause in _REFUSALS:
            if found := re.search(pattern, body):
                node = self._dialing.identity.node if self._dialing.identity else "us"
                raise RefusedError(cause.format(*(group.decode() for group in found.groups()), node=node))
