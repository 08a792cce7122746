"""Decides whether some rules' paths take every request that a later rule's path would match.

Each pattern becomes an automaton, and a search looks for a path that only the later one matches. A pattern that uses
more than the common syntax is not compared, and neither is one past a limit on size.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from typing import Any

from .go_regexp import covers, tokens_of

_ALPHABET = "/" + "".join(chr(code) for code in range(32, 127) if chr(code) != "/") + "é"
_MAX_STATES = 2000
_NOT_IN_PYTHON = re.compile(r"\\[QEpPbB0-9]|\\x\{|\[:|\[\[|--|&&|\|\||~~")
_START, _END = "start", "end"
States = frozenset[int]


class _UnsupportedError(Exception):
    pass


class Automaton:
    """State 0 skips what comes before a match, and state 1 has seen one."""

    def __init__(self, pattern: str) -> None:
        self._flags = re.ASCII | (re.IGNORECASE if pattern.startswith("(?i)") else 0)
        self._edges: list[list[tuple[str | frozenset[str] | None, int]]] = [[(frozenset(_ALPHABET), 0)], []]
        self._steps: dict[tuple[States, str], States] = {}
        if _NOT_IN_PYTHON.search(pattern):
            raise _UnsupportedError
        self._edges[self._build(self._alternatives(deque(tokens_of(pattern.removeprefix("(?i)")))), 0)].append(
            (None, 1)
        )
        self.start = self._closure({0}, _START)

    def step(self, states: States, character: str) -> States:
        if 1 in states:
            return frozenset({1})
        if (states, character) not in self._steps:
            edges = (edge for state in states for edge in self._edges[state])
            reached = {target for label, target in edges if isinstance(label, frozenset) and character in label}
            self._steps[states, character] = self._closure(reached)
        return self._steps[states, character]

    def accepts(self, states: States) -> bool:
        return 1 in self._closure(states, _END)

    def matches(self, path: str) -> bool:
        return self.accepts(reduce(self.step, path, self.start))

    def _closure(self, states: Collection[int], anchor: str | None = None) -> States:
        reached = list(states)
        for state in reached:
            reached += [to for label, to in self._edges[state] if label in (None, anchor) and to not in reached]
        return frozenset(reached)

    def _alternatives(self, tokens: deque[tuple[re.Match[str], str]]) -> list[list[tuple[Any, int, int | None]]]:
        """Parses up to a closing parenthesis. Each item is a label or a group, and how often it must and may repeat."""
        branches: list[list[tuple[Any, int, int | None]]] = [[]]
        while tokens:
            token, text = tokens.popleft()
            if token["close"]:
                break
            if token["either"]:
                branches.append([])
            elif token["repeat"]:
                branches[-1][-1] = (branches[-1][-1][0], *_bounds(token))
            elif token["flags"] or (token["open"] and text not in ("(", "(?:")):
                raise _UnsupportedError
            else:
                branches[-1].append((self._alternatives(tokens) if token["open"] else self._label(text), 1, 1))
        return branches

    def _label(self, text: str) -> str | frozenset[str]:
        anchors = {"^": _START, r"\A": _START, "$": _END, r"\z": _END}
        if not text.isascii():
            raise _UnsupportedError
        return anchors.get(text) or frozenset(re.findall(text, _ALPHABET, self._flags))

    def _build(self, item: Any, start: int) -> int:
        """Adds the states of a label or a group after a state, and returns the one in which it ends."""
        end = self._new_state()
        if not isinstance(item, list):
            self._edges[start].append((item, end))
            return end
        for branch in item:
            state = start
            for part, least, most in branch:
                state = self._repeat(part, state, least, most)
            self._edges[state].append((None, end))
        return end

    def _repeat(self, item: Any, state: int, least: int, most: int | None) -> int:
        for _time in range(least):
            state = self._build(item, state)
        for _time in range(1 if most is None else most - least):
            before = self._new_state()
            self._edges[state].append((None, before))
            state = self._build(item, before)
            self._edges[state].extend([(None, before)] if most is None else [])
            after = self._new_state()
            for source in (before, state):
                self._edges[source].append((None, after))
            state = after
        return state

    def _new_state(self) -> int:
        if len(self._edges) >= _MAX_STATES:
            raise _UnsupportedError
        self._edges.append([])
        return len(self._edges) - 1


def takers_of(later: str | None, earlier: Sequence[str | None]) -> list[int] | None:
    """Returns the positions of earlier patterns that together take all that `later` matches, or None."""
    for position, pattern in enumerate(earlier):
        if covers(pattern, later):
            return [position]
    own = _automaton(later or "") if earlier else None
    others = {position: found for position, pattern in enumerate(earlier) if (found := _automaton(pattern or ""))}
    takers: list[int] = []
    with suppress(_UnsupportedError):
        # Only the patterns that take one of its paths join the search, which keeps it small among many rules.
        while own and (path := _escaping_path(own, [others[position] for position in takers])):
            takers.append(next((position for position, other in others.items() if other.matches(path)), -1))
            if takers[-1] < 0:
                return None
        return sorted(takers) or None
    return None


def _escaping_path(own: Automaton, others: Sequence[Automaton]) -> str | None:
    """Returns the shortest path that only `own` matches."""
    automata = [own, *others]
    first = tuple(automaton.step(automaton.start, "/") for automaton in automata)
    seen, queue = {first}, deque([("/", first)])
    while queue:
        path, states = queue.popleft()
        verdicts = [automaton.accepts(state) for automaton, state in zip(automata, states)]
        if verdicts[0] and not any(verdicts[1:]):
            return path
        if len(seen) > _MAX_STATES:
            raise _UnsupportedError
        for character in _ALPHABET:
            following = tuple(automaton.step(state, character) for automaton, state in zip(automata, states))
            if following not in seen:
                seen.add(following)
                queue.append((path + character, following))
    return None


@lru_cache(maxsize=2000)
def _automaton(pattern: str) -> Automaton | None:
    try:
        return Automaton(pattern)
    except (_UnsupportedError, re.error, RecursionError):
        return None


def _bounds(token: re.Match[str]) -> tuple[int, int | None]:
    if token["low"] is None:
        return {"*": (0, None), "+": (1, None), "?": (0, 1)}[token[0][0]]
    return int(token["low"]), int(token["high"] or token["low"]) if ",}" not in token[0] else None
