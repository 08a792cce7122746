"""Renames keys by pattern, as Go's ReplaceAllString does, so that External Secrets' rules carry over."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ...core.errors import KeelsonError
from ...core.text import quoted

_REFERENCE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))", re.ASCII)
_READ_DIFFERENTLY = re.compile(r"\[:\^?[a-z]+:\]|\{,\d*\}|\(\?U")


@dataclass(frozen=True)
class Rewrite:
    pattern: re.Pattern[str]
    replacement: str

    @classmethod
    def parse(cls, pattern: str, replacement: str) -> Rewrite:
        compiled = None
        with suppress(re.error, OverflowError, RecursionError):
            if not _READ_DIFFERENTLY.search(pattern):
                compiled = re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern), re.ASCII)
        if compiled is None:
            raise KeelsonError(
                f"{quoted(pattern)} in `rewrite` is no pattern that both Go and Python read. Correct it."
            )
        groups = {*map(str, range(compiled.groups + 1)), *compiled.groupindex}
        for _dollar, braced, bare in _REFERENCE.findall(replacement):
            if (braced or bare) and (braced or bare) not in groups:  # Go would put nothing there.
                raise KeelsonError(
                    f"In `rewrite`, {quoted(pattern)} has no group {braced or bare}. Before a letter, write ${{1}}."
                )
        return cls(compiled, replacement)

    def apply(self, name: str) -> str:
        pieces, end, has_matched = [], 0, False
        for match in self.pattern.finditer(name):
            follows_a_match = has_matched and match.start() == match.end() == end
            if not follows_a_match:  # Python would replace that empty match too.
                pieces += [name[end : match.start()], self._expanded(match)]
            end, has_matched = match.end(), True
        return "".join([*pieces, name[end:]])

    def _expanded(self, match: re.Match[str]) -> str:
        def value(reference: re.Match[str]) -> str:
            group = reference[2] or reference[3]
            return reference[1] or match[int(group) if group.isdecimal() else group] or ""

        return _REFERENCE.sub(value, self.replacement)


def parse_rewrites(rules: Iterable[Mapping[str, str]] | None) -> tuple[Rewrite, ...]:
    return tuple(Rewrite.parse(rule["pattern"], rule["replacement"]) for rule in rules or ())
