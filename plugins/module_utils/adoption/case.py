"""What every check is given, and the ways in which checks compare."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from .contract import Contract
from .failures import Failure
from .fields import Field, canonical


@dataclass(frozen=True, repr=False)
class Case:
    contract: Contract
    seen: Field
    now: datetime

    @property
    def is_original(self) -> bool:
        return not self.seen.of(dict).keys() & {"version", "seal", "objects", "baseline"}

    @property
    def application(self) -> Field:
        return self.seen["application"]

    @property
    def subject(self) -> str:
        return f"Application {self.contract.application_namespace}/{self.contract.application}"

    @property
    def adoption(self) -> Field:
        """The sync from which the proving period runs."""
        is_earlier = "later_sync" in self.contract.allow and self.application["first_sync"].value
        return self.application["first_sync" if is_earlier else "operation"]

    @property
    def started_at(self) -> datetime | None:
        """None if there has been no sync, which is a failure of its own."""
        return None if self.adoption["startedAt"].value is None else self.adoption["startedAt"].time()

    def is_after_start(self, moment: Field) -> bool:
        return self.started_at is not None and moment.time() > self.started_at


Check = Callable[[Case], Iterator[Failure]]


def unless(code: str, subject: str, holding: Mapping[str, object]) -> Iterator[Failure]:
    """One failure, which names each field whose condition does not hold."""
    if broken := tuple(path for path, holds in holding.items() if not holds):
        yield Failure(code, subject, broken)


def equal(part: Field, **expected: object) -> dict[str, bool]:
    """Strictly: true is not 1, and 0 is not 0.0."""
    return {part[key].path: canonical(part[key].value) == canonical(value) for key, value in expected.items()}


def per_source(name: str, values: Sequence[object]) -> dict[str, object]:
    """One source has the original's field, and several its plural."""
    return {name: values[0]} if len(values) == 1 else {f"{name}s": list(values)}


def equal_per_source(part: Field, name: str, values: Sequence[object]) -> dict[str, bool]:
    ((key, expected),) = per_source(name, values).items()
    return {part.get(key).path: canonical(part.get(key).value) == canonical(expected)}
