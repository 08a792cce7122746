"""Decides whether some rules' paths take every request that a later rule's path would match.

Each pattern becomes an automaton, and a search looks for a path that only the later one matches. A pattern that uses
more than the common syntax is not compared, and neither is one past a limit on size.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from typing import NamedTuple, Union

from .go_regexp import covers, tokens_of

_ALPHABET = "/" + "".join(chr(code) for code in range(32, 127) if chr(code) != "/") + "é"
_MAX_STATES = 2000
_NOT_IN_PYTHON = re.compile(r"\\[QEpPbB0-9]|\\x\{|\[:|\[\[|--|&&|\|\||~~")
_START, _END = "start", "end"
_SKIPPING, _MATCHED = 0, 1  # The first state skips what comes before a match, and the second has seen one.

States = frozenset[int]
Label = Union[str, frozenset[str]]  # This is an anchor, or the characters that an edge takes.
Branches = list[list["Item"]]  # These are the alternatives of a group, each a sequence of items.


class Edge(NamedTuple):
    label: Label | None  # An edge with none takes no character.
    target: int


class Item(NamedTuple):
    atom: Label | Branches
    least: int = 1
    most: int | None = 1  # None sets no limit.


class _UnsupportedError(Exception):
    pass


class Automaton:
    def __init__(self, pattern: str) -> None:
        self._flags = re.ASCII | (re.IGNORECASE if pattern.startswith("(?i)") else 0)
        self._edges: list[list[Edge]] = [[Edge(frozenset(_ALPHABET), _SKIPPING)], []]
        self._steps: dict[tuple[States, str], States] = {}
        if _NOT_IN_PYTHON.search(pattern):
            raise _UnsupportedError
        branches = self._alternatives(deque(tokens_of(pattern.removeprefix("(?i)"))))
        self._link(self._build(branches, _SKIPPING), _MATCHED)
        self.start = self._closure({_SKIPPING}, _START)

    def step(self, states: States, character: str) -> States:
        if _MATCHED in states:
            return frozenset({_MATCHED})
        if (states, character) not in self._steps:
            edges = (edge for state in states for edge in self._edges[state])
            reached = {target for label, target in edges if isinstance(label, frozenset) and character in label}
            self._steps[states, character] = self._closure(reached)
        return self._steps[states, character]

    def accepts(self, states: States) -> bool:
        return _MATCHED in self._closure(states, _END)

    def matches(self, path: str) -> bool:
        return self.accepts(reduce(self.step, path, self.start))

    def _closure(self, states: Collection[int], anchor: str | None = None) -> States:
        reached = list(states)
        for state in reached:
            reached += [to for label, to in self._edges[state] if label in (None, anchor) and to not in reached]
        return frozenset(reached)

    def _alternatives(self, tokens: deque[tuple[re.Match[str], str]]) -> Branches:
        """Parses up to a closing parenthesis."""
        branches: Branches = [[]]
        while tokens:
            token, text = tokens.popleft()
            if token["close"]:
                break
            if token["either"]:
                branches.append([])
            elif token["repeat"]:
                branches[-1][-1] = Item(branches[-1][-1].atom, *_bounds(token))
            elif token["flags"] or (token["open"] and text not in ("(", "(?:")):
                raise _UnsupportedError
            else:
                branches[-1].append(Item(self._alternatives(tokens) if token["open"] else self._label(text)))
        return branches

    def _label(self, text: str) -> Label:
        anchors = {"^": _START, r"\A": _START, "$": _END, r"\z": _END}
        if not text.isascii():
            raise _UnsupportedError
        return anchors.get(text) or frozenset(re.findall(text, _ALPHABET, self._flags))

    def _build(self, atom: Label | Branches, start: int) -> int:
        """Adds the states of a label or a group after a state, and returns the one in which it ends."""
        end = self._new_state()
        if isinstance(atom, list):
            for branch in atom:
                self._link(reduce(self._repeat, branch, start), end)
        else:
            self._link(start, end, atom)
        return end

    def _repeat(self, state: int, item: Item) -> int:
        for _time in range(item.least):
            state = self._build(item.atom, state)
        for _time in range(1 if item.most is None else item.most - item.least):
            before, after = self._new_state(), self._new_state()
            self._link(state, before)
            self._link(before, after)
            self._link(self._build(item.atom, before), before if item.most is None else after)
            state = after
        return state

    def _link(self, source: int, target: int, label: Label | None = None) -> None:
        self._edges[source].append(Edge(label, target))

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
    automata = {position: _automaton(pattern or "") for position, pattern in enumerate(earlier)}
    others = {position: automaton for position, automaton in automata.items() if automaton}
    with suppress(_UnsupportedError):
        return _joint_takers(own, others) if own else None
    return None


def _joint_takers(own: Automaton, others: Mapping[int, Automaton]) -> list[int] | None:
    """Only the patterns that take one of its paths join the search, which keeps it small among many rules."""
    takers: list[int] = []
    while path := _escaping_path(own, [others[position] for position in takers]):
        taker = next((position for position, other in others.items() if other.matches(path)), None)
        if taker is None:
            return None
        takers.append(taker)
    return sorted(takers) or None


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
