"""Walks a policy's document, so that each complaint about it has a file and a line."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from ..manifests.documents import Document, Key, format_path

Value = TypeVar("Value")
_WORDS = {str: "text", dict: "a mapping", list: "a list", bool: "true or false"}


@dataclass(frozen=True)
class Part:
    value: Any
    document: Document
    keys: tuple[Key, ...] = ()

    @property
    def line(self) -> int | None:
        return self.document.line_of(self.keys)

    def error(self, problem: object) -> KeelsonError:
        place = ":".join(str(part) for part in (self.document.file, self.line) if part)
        return KeelsonError(f"{place}: {format_path(self.keys) or 'the policy'}: {problem}.")

    def __contains__(self, key: str) -> bool:
        return key in self.value

    def __getitem__(self, key: str) -> Part:
        if key not in self.of(dict):
            raise self.error(f"needs `{key}`")
        return Part(self.value[key], self.document, (*self.keys, key))

    def of(self, kind: type[Value]) -> Value:
        if type(self.value) is not kind:
            raise self.error(f"must be {_WORDS[kind]}")
        return self.value

    def get(self, key: str, kind: type[Value], default: Value) -> Value:
        return self[key].of(kind) if key in self else default

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        if key in self and self[key].of(str) not in choices:
            raise self[key].error(f"must be one of {listed(choices)}")
        return self[key].of(str) if key in self else None

    def allowing(self, keys: Collection[str]) -> Part:
        for key in self.of(dict):
            if key not in keys:
                guess = get_close_matches(key, list(keys), 1)
                advice = f"did you mean `{guess[0]}`?" if guess else f"use {listed(keys, 40)}"
                raise self[key].error(f"{quoted(key)} is unknown here ({advice})")
        return self

    def items(self) -> Iterator[Part]:
        return (Part(item, self.document, (*self.keys, index)) for index, item in enumerate(self.of(list)))

    def each(self, key: str) -> Iterator[Part]:
        return self[key].items() if key in self else iter(())

    def texts(self, key: str) -> tuple[str, ...] | None:
        """One text or a list of them."""
        if key not in self:
            return None
        if self[key].value == []:
            raise self[key].error("is empty")
        return tuple(part.of(str) for part in (self[key].items() if isinstance(self[key].value, list) else [self[key]]))
