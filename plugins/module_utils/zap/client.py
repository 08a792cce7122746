"""Runs batches of calls against one KMS, so that each batch fails alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TypeVar

from ..core.errors import KeelsonError
from .address import Address
from .connection import Connection, Dialing
from .errors import ConnectionLostError, UnreachableError, ZapError
from .wire import Call, Reply

Key = TypeVar("Key")
Result = TypeVar("Result")

_MAX_FAULTS_IN_A_ROW = 3


class ZapClient:
    """Holds one connection, and makes a new one after a fault."""

    def __init__(self, address: Address, dialing: Dialing) -> None:
        self._address = address
        self._dialing = dialing
        self._connection: Connection | None = None

    def run(
        self, batches: Mapping[Key, Sequence[Call]], interpret: Callable[[Key, Iterator[Reply]], Result]
    ) -> dict[Key, Result | KeelsonError]:
        """Pipelines all the batches, and hands each one's replies to `interpret` as they arrive."""
        results: dict[Key, Result | KeelsonError] = {}
        queue = deque(batches)
        faults = 0
        while queue:
            try:
                self._connection = self._connection or Connection.open(self._address, self._dialing)
                replies = self._connection.pipeline(chain.from_iterable([batches[key] for key in queue]))
                while queue:
                    key = queue[0]
                    results[key] = _interpreted(interpret, key, islice(replies, len(batches[key])))
                    queue.popleft()
                    faults = 0
            except ZapError as error:
                self.close()
                faults += 1
                if isinstance(error, UnreachableError) or faults >= _MAX_FAULTS_IN_A_ROW:
                    results.update(dict.fromkeys(queue, self._explained(error)))
                    break
                if not (isinstance(error, ConnectionLostError) and faults == 1):  # that one is worth a second try
                    results[queue.popleft()] = self._explained(error)
        return results

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _explained(self, error: ZapError) -> KeelsonError:
        advice = (
            "Check the address and `zap_port`; from outside the cluster, set `endpoint`."
            if isinstance(error, UnreachableError)
            else "Check its health and its log."
        )
        return KeelsonError(f"The KMS at {self._address} {error}. {advice}")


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
    deque(replies, maxlen=0)  # what was left unread must not reach the next batch
    return result
