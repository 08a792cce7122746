"""Runs batches of calls against one KMS, so that each batch fails alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TypeVar

from ..core.errors import KeelsonError
from .address import Address
from .channel import Channel
from .dialing import Dialing
from .errors import ConnectionLostError, RefusedError, TamperedError, UnreachableError, ZapError
from .wire import Call, Reply

Key = TypeVar("Key")
Result = TypeVar("Result")

_MAX_FAULTS_IN_A_ROW = 3
_ADVICE: dict[type[ZapError], str] = {
    UnreachableError: " Check that it runs there. From outside its cluster, forward its port and give that `endpoint`.",
    TamperedError: " Check what lies in between.",
    RefusedError: "",
}


class ZapClient:
    """Holds one connection, and makes a new one after a fault."""

    def __init__(self, address: Address, dialing: Dialing) -> None:
        self._address = address
        self._dialing = dialing
        self._channel: Channel | None = None

    def run(
        self, batches: Mapping[Key, Sequence[Call]], interpret: Callable[[Key, Iterator[Reply]], Result]
    ) -> dict[Key, Result | KeelsonError]:
        """Pipelines all the batches, and hands each one's replies to `interpret` as they arrive."""
        results: dict[Key, Result | KeelsonError] = {}
        queue = deque(batches)
        faults = 0
        while queue:
            try:
                self._channel = self._channel or Channel(self._address, self._dialing)
                replies = self._channel.pipeline(chain.from_iterable([batches[key] for key in queue]))
                while queue:
                    key = queue[0]
                    results[key] = _interpreted(interpret, key, islice(replies, len(batches[key])))
                    queue.popleft()
                    faults = 0
            except ZapError as error:
                self.close()
                faults += 1
                if isinstance(error, (UnreachableError, RefusedError)) or faults >= _MAX_FAULTS_IN_A_ROW:
                    results.update(dict.fromkeys(queue, self._explained(error)))
                    break
                if not (isinstance(error, ConnectionLostError) and faults == 1):  # That one is worth a second try.
                    results[queue.popleft()] = self._explained(error)
        return results

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    def _explained(self, error: ZapError) -> KeelsonError:
        advice = _ADVICE.get(type(error), " Check its health and its log.")
        return KeelsonError(f"The KMS at {self._address} {error}.{advice}")


def _interpreted(
    interpret: Callable[[Key, Iterator[Reply]], Result], key: Key, replies: Iterator[Reply]
) -> Result | KeelsonError:
    result: Result | KeelsonError
    try:
        result = interpret(key, replies)
    except ZapError:
        raise
    except KeelsonError as error:
        result = error
    deque(replies, maxlen=0)  # What was left unread must not reach the next batch.
    return result
