"""Holds a connection that speaks the server's generation of the protocol: plain, sealed, signed or bound."""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .address import Address
from .connection import ZapConnection
from .dialing import Dialing, Generation
from .errors import RefusedError
from .identity import NEEDS_NEWER_CRYPTOGRAPHY, ServiceIdentity
from .store import list_call
from .wire import Call, Opcode, Reply, ReplyStatus

if TYPE_CHECKING:
    from .sealing import Seal

_PROBE = list_call("keelson.cluster", "probe")
# Refusals that would meet every call. The server's own text is never passed on.
_REFUSALS = (
    (
        rb"wrong channel",
        "answers `wrong channel`: something in between has agreed keys with each of us and relays our requests, so it "
        "can read them. A TLS proxy or a forwarded port does not cause this. Find what answers at this address",
    ),
    (rb"no session", f"accepts only sealed requests. {NEEDS_NEWER_CRYPTOGRAPHY.rstrip('.')}"),
    (rb"unsupported version 0", "accepts only signed requests. Set `mnemonic` and `service_path`"),
    (rb"stale \(skew=-?([\d.hms]{1,20})", "finds our clock off by {0}, and allows 300s. Set both clocks right"),
    (
        rb"not-a-validator",
        "has not enrolled {node}. If another NodeID was enrolled, the mnemonic or the service path is wrong; "
        "otherwise add this one to KMS_CONSENSUS_VALIDATORS or, if KMS_CONSENSUS_FILE is set, to `validators` in that "
        "file, and restart the KMS",
    ),
    (
        rb"not-an-operator",
        "lets {node} read but not write. Add it to KMS_CONSENSUS_OPERATORS or, if KMS_CONSENSUS_FILE is set, to "
        "`operators` in that file, and restart the KMS",
    ),
    (rb"authority-unreachable", "cannot look up who is enrolled. Check its consensus settings and its log"),
    (rb"missing-identity", "finds no identity in our request. Set `mnemonic` and `service_path`"),
    (rb"replay-detected", "has seen our request before, so something in between repeats it. Check the network"),
    (rb"at capacity", "remembers too many requests to take another. Run again in 11 minutes"),
    (rb"signature verification failed|does not derive|does not match digest", "rejects our signature. Check its log"),
)


class Channel:
    def __init__(self, address: Address, dialing: Dialing) -> None:
        self._connection = ZapConnection.open(address, dialing)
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
            if reply.status == ReplyStatus.FORBIDDEN:
                self._raise_refusal(reply.body)
            yield reply

    def close(self) -> None:
        self._connection.close()

    def _exchange(self, calls: Iterable[Call]) -> Iterator[Reply]:
        seal, identity = self._seal, self._dialing.identity
        if seal is None:
            return self._connection.pipeline(calls)
        if identity and self._generation >= Generation.SIGNED:
            binding = seal.binding if self._generation is Generation.BOUND else b""
            calls = (_signed(call, identity, int(time.time()), binding) for call in calls)
        return map(seal.open, self._connection.pipeline(Call(call.opcode, seal.close(call.body)) for call in calls))

    def _detect(self) -> None:
        minimum, identity = self._dialing.minimum, self._dialing.identity
        if minimum >= Generation.SIGNED and identity is None:
            raise RefusedError(
                f"was sent nothing: `min_generation: {minimum.name.lower()}` needs an identity. Set `mnemonic`"
            )
        self._exchange_keys()
        if self._seal and identity:
            self._generation = self._ask_generation(identity)
        if self._generation < minimum:
            demand = "`min_generation`" if self._dialing.min_generation > self._generation else "an identity"
            raise RefusedError(
                f"speaks only the {self._generation.name.lower()} protocol, and {demand} demands at least "
                f"{minimum.name.lower()}. It is an old server, or a downgrade by something in between"
            )

    def _exchange_keys(self) -> None:
        try:
            from .sealing import KeyExchange

            exchange = KeyExchange()
        except ImportError:  # The plain protocol needs no library.
            if self._dialing.minimum > Generation.PLAIN:
                raise RefusedError(f"was sent nothing. {NEEDS_NEWER_CRYPTOGRAPHY.rstrip('.')}") from None
            return
        if answer := self._connection.probe(Call(Opcode.KEY_EXCHANGE, exchange.offer)):
            self._seal, self._generation = exchange.finish(answer), Generation.SEALED

    def _ask_generation(self, identity: ServiceIdentity) -> Generation:
        """Finds the server's generation. The hellos do not tell the sealed generations apart, but the
        refusals of two harmless calls do.
        """
        # A sealed server would read an envelope as a request with empty fields, so a bare call goes first.
        if not self._is_refused(_PROBE, b"unsupported version 0"):
            return Generation.SEALED
        # A bound server misses the binding before it looks at the time. Being dated 1970, this envelope
        # is refused by every server, and is worth nothing to someone who relays it.
        if self._is_refused(_signed(_PROBE, identity, now=1), b"binding length="):
            return Generation.BOUND
        return Generation.SIGNED

    def _is_refused(self, call: Call, cause: bytes) -> bool:
        (reply,) = self._exchange([call])
        return reply.status == ReplyStatus.FORBIDDEN and cause in reply.body

    def _raise_refusal(self, body: bytes) -> None:
        for pattern, cause in _REFUSALS:
            if found := re.search(pattern, body):
                node = self._dialing.identity.node if self._dialing.identity else "us"
                raise RefusedError(cause.format(*(group.decode() for group in found.groups()), node=node))


def _signed(call: Call, identity: ServiceIdentity, now: int, binding: bytes = b"") -> Call:
    return Call(call.opcode, identity.envelope(call, now, secrets.token_bytes(16), binding))
