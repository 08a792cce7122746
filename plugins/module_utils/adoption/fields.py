"""Typed access to a contract or an observation, either of which can be anything."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from ..core.errors import KeelsonError

Value = TypeVar("Value")
_WORDS = {str: "text", dict: "a mapping", list: "a list", bool: "true or false", int: "a whole number"}
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.(\d+))?([Zz]|[-+]\d\d:\d\d)", re.ASCII)


class MalformedError(KeelsonError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path or 'It'} {problem}.")
        self.path = path


@dataclass(frozen=True, repr=False)
class Field:
    value: Any
    path: str = ""

    def __getitem__(self, key: str) -> Field:
        if key not in self.of(dict):
            raise MalformedError(f"{self.path}.{key}".lstrip("."), "is missing")
        return self.get(key)

    def get(self, key: str, default: object = None) -> Field:
        value = self.of(dict).get(key)
        return Field(default if value is None else value, f"{self.path}.{key}".lstrip("."))

    def of(self, kind: type[Value]) -> Value:
        if type(self.value) is not kind:
            raise self.error(f"must be {_WORDS[kind]}")
        return self.value

    def items(self) -> Iterator[Field]:
        return (Field(item, f"{self.path}[{index}]") for index, item in enumerate(self.of(list)))

    def text(self) -> str:
        if not self.of(str):
            raise self.error("is empty")
        if "\0" in self.of(str):
            raise self.error("has a NUL character")
        return self.of(str)

    def texts(self) -> list[str]:
        return [item.text() for item in self.items()]

    def seconds(self) -> float:
        if type(self.value) not in (int, float) or not 0 <= self.value < 1e10:
            raise self.error("must be a number of seconds")
        return float(self.value)

    def time(self) -> datetime:
        if found := _RFC_3339.fullmatch(self.of(str)):
            day, clock, fraction, zone = found.groups(default="")
            with suppress(ValueError):
                moment = datetime.fromisoformat(
                    f"{day}T{clock}.{fraction[:6]:0<6}{zone.upper().replace('Z', '+00:00')}"
                )
                if 1970 <= moment.year < 9000:
                    return moment
        raise self.error("must be a time with a zone, such as 2026-03-10T12:00:00Z")

    def error(self, problem: str) -> MalformedError:
        return MalformedError(self.path, problem)


def canonical(document: object) -> bytes:
    """The original's form: sorted keys, Python's separators, ASCII."""
    return json.dumps(document, sort_keys=True).encode()


def sha256_of(document: object) -> str:
    return hashlib.sha256(canonical(document)).hexdigest()
