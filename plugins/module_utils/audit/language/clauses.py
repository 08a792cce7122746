"""Defines the clauses of a rule. Each returns its failures, and works out where they are only once it has one."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Protocol

from ...core.errors import KeelsonError
from ...core.text import quoted
from ..model.joins import Joins, Place, selector_of
from ..model.subjects import Subject
from .focus import Focus, is_secret
from .operators import Operator
from .paths import Path
from .values import MISSING, EvaluationError, type_name

_LONGEST_OPERAND = 160
VALUE_KEYS = {"data", "stringData", "binaryData", "value", "annotations", "args", "command"}
_NAME_KEY = re.compile(r"(?i).*(name|host|namespace|kind|port)s?")


class ClauseFailure(NamedTuple):
    focus: Focus
    text: str
    value: Any = MISSING  # A number or boolean is shown where it cannot be a secret.
    pattern: re.Pattern[str] | None = None  # This finds the line in a file's text.
    is_error: bool = False  # The clause could not be applied at all.


class Clause(Protocol):
    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]: ...


def check_all(clauses: Sequence[Clause], focus: Focus, joins: Joins) -> list[ClauseFailure]:
    failures: list[ClauseFailure] = []
    for clause in clauses:
        try:
            failures += clause.check(focus, joins)
        except EvaluationError as error:
            failures.append(ClauseFailure(focus, str(error), is_error=True))
    return failures


def all_hold(clauses: Sequence[Clause], focus: Focus, joins: Joins) -> bool:
    """Tests conditions. An error passes through, since it would otherwise switch the rule off in silence."""
    for clause in clauses:
        failures = clause.check(focus, joins)
        for failure in failures:
            if failure.is_error:
                raise EvaluationError(failure.text)
        if failures:
            return False
    return True


def _step(focus: Focus, path: Path, variable: str | None = None) -> Focus:
    return Focus(path.fetch(focus.value, focus.lookup), focus.subject, focus, path, None, variable)


def _label(path: Path) -> str:
    return "it" if path.text == "@" else path.text


def _is_a_name(path: Path, focus: Focus | None) -> bool:
    """Returns whether a path ends at a name or a host, by a way that passes no place where secrets are kept."""
    if not path.keys or not _NAME_KEY.fullmatch(str(path.keys[-1])) or (focus and focus.has_seen_a_secret):
        return False
    texts = [path.text]
    while focus is not None:
        texts += [focus.path.text] if focus.path else []
        focus = focus.parent
    return VALUE_KEYS.isdisjoint(re.findall(r"\w+", " ".join(texts)))


@dataclass(frozen=True)
class Test:
    operator: Operator
    given: Any  # This is the operand as written, or a Path.
    prepared: Any = None

    def fetched_operand(self, focus: Focus) -> Any:
        value = self.given.fetch(focus.value, focus.lookup)
        if value is MISSING or value is None:
            raise EvaluationError(f"the operand {self.given.text} is missing")
        try:
            return self.operator.operand(value)
        except KeelsonError:
            raise EvaluationError(f"the operand {self.given.text} does not suit its operator") from None

    def demand(self, focus: Focus) -> str:
        if isinstance(self.given, Path):
            value = self.given.fetch(focus.value, focus.lookup)
            is_shown = isinstance(value, (str, int)) and _is_a_name(self.given, focus)
            return self.operator.phrase.format(f"{self.given.text} ({quoted(value)})" if is_shown else self.given.text)
        # What a rule compares a Secret with may be one too.
        is_hidden = is_secret(focus.subject.value)
        text = "the rule's value" if is_hidden else json.dumps(self.given, ensure_ascii=False)
        return self.operator.phrase.format(text if len(text) <= _LONGEST_OPERAND else f"{text[:_LONGEST_OPERAND]}...")


@dataclass(frozen=True)
class Value:
    path: Path
    tests: Sequence[Test]
    expect: Sequence[Clause]
    optional: bool
    variable: str | None

    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]:
        value = self.path.fetch(focus.value, focus.lookup)
        is_unset = value is None or value is MISSING
        if is_unset and self.optional:
            return ()
        for test in self.tests:
            holds = test.operator.holds_if_unset if is_unset else test.operator.holds
            if not holds(value, test.fetched_operand(focus) if type(test.given) is Path else test.prepared):
                return (self._failure(focus, value, test),)
        if not self.expect:
            return ()
        inner = Focus(value, focus.subject, focus, self.path, None, self.variable)
        if is_unset:
            return (ClauseFailure(inner, f"{_label(self.path)} is missing"),)
        return check_all(self.expect, inner, joins)

    def _failure(self, focus: Focus, value: Any, test: Test) -> ClauseFailure:
        inner = Focus(value, focus.subject, focus, self.path)
        text = f"{_label(self.path)} must {test.demand(focus)}"
        if value is MISSING or value is None:
            return ClauseFailure(inner, f"{text}, but is {'missing' if value is MISSING else 'null'}")
        if test.operator.compares_types and test.prepared is not None and type_name(test.prepared) != type_name(value):
            return ClauseFailure(inner, f"{text}, but is a {type_name(value)}")
        return ClauseFailure(inner, text, value, test.prepared if isinstance(test.prepared, re.Pattern) else None)


@dataclass(frozen=True)
class Items:
    """`each` and `some`."""

    path: Path
    where: Sequence[Clause]
    expect: Sequence[Clause]
    optional: bool
    variable: str | None
    one_is_enough: bool

    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]:
        items = self.path.fetch(focus.value, focus.lookup)
        if type(items) is not list:
            return self._not_a_list(items, focus)
        failures: list[ClauseFailure] = []
        for position, item in enumerate(items):
            inner = Focus(item, focus.subject, focus, self.path, position, self.variable)
            if item is None:  # A misspelt projection gives such items.
                if not self.optional:
                    failures.append(ClauseFailure(inner, f"{_label(self.path)} has a null item"))
            elif not self.where or all_hold(self.where, inner, joins):
                found = check_all(self.expect, inner, joins)
                if self.one_is_enough and not found:
                    return ()
                failures += found
        return (self._none_passes(failures, focus),) if self.one_is_enough else failures

    def _not_a_list(self, value: object, focus: Focus) -> Sequence[ClauseFailure]:
        is_unset = value is None or value is MISSING
        if is_unset and self.optional:
            return ()
        problem = "is missing" if is_unset else f"must be a list, but is a {type_name(value)}"
        return (ClauseFailure(_step(focus, self.path), f"{_label(self.path)} {problem}"),)

    def _none_passes(self, failures: Sequence[ClauseFailure], focus: Focus) -> ClauseFailure:
        first = f" ({failures[0].text})" if failures else ""
        is_error = any(failure.is_error for failure in failures)
        text = f"no item of {_label(self.path)} passes{first}"
        return ClauseFailure(_step(focus, self.path), text, is_error=is_error)


@dataclass(frozen=True)
class AnyOf:
    alternatives: Sequence[Sequence[Clause]]

    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]:
        firsts = []
        for clauses in self.alternatives:
            first = next((failure for clause in clauses for failure in check_all((clause,), focus, joins)), None)
            if first is None:
                return ()
            firsts.append(first)
        text = "; or ".join(failure.text for failure in firsts)
        return (ClauseFailure(firsts[0].focus, text, is_error=any(failure.is_error for failure in firsts)),)


@dataclass(frozen=True)
class When:
    conditions: Sequence[Clause]
    expect: Sequence[Clause]

    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]:
        return check_all(self.expect, focus, joins) if all_hold(self.conditions, focus, joins) else ()


@dataclass(frozen=True)
class Worded:
    """A clause with a message of its own."""

    clause: Clause
    message: str

    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]:
        return [failure._replace(text=self.message, value=MISSING) for failure in self.clause.check(focus, joins)]


@dataclass(frozen=True)
class Relation:
    kind: str | Path | None  # None for any workload
    group: str | None
    namespaces: Any  # None for the subject's own, "any", or a Path
    name: str | Path | None = None
    by: Path | None = None
    selects: str | None = None
    selected: str | None = None

    def find(self, focus: Focus, joins: Joins) -> tuple[Iterator[Subject], str]:
        """Returns the related objects, and the words with which to say that there is none."""
        subject, kind, name = focus.subject, _text(self.kind, focus), _text(self.name, focus)
        places = [(subject.scope, namespace) for namespace in self._namespaces(focus, joins)]
        if kind and name:
            found, absence = self._named(kind, name, places, focus, joins)
        elif kind and self.selects:
            found, absence = self._selecting(kind, subject, places, joins)
        else:
            found, absence = self._selected(kind, subject, places, joins), f"it selects no {kind or 'pod'}"
        return (other for other in found if self.group in (None, other.group)), absence

    def _named(
        self, kind: str, name: str, places: Sequence[Place], focus: Focus, joins: Joins
    ) -> tuple[Iterable[Subject], str]:
        found = chain.from_iterable(joins.named(place, kind, name, self.names_of) for place in places)
        shown = "so" if focus.has_seen_a_secret else quoted(name)
        if self.by:
            return found, f"no {kind} has {shown} at {self.by.text}"
        return found, f"there is no {kind} named {shown}"

    def _selecting(
        self, kind: str, subject: Subject, places: Sequence[Place], joins: Joins
    ) -> tuple[Iterable[Subject], str]:
        """Finds the objects whose selectors match the subject, or its pods."""
        labels, what = (subject.pod_labels, "its pods") if self.selects == "pod" else (subject.labels, "it")
        found = chain.from_iterable(joins.selecting(place, kind, labels) for place in places)
        return found, f"no {kind} selects {what}"

    def _selected(self, kind: str | None, subject: Subject, places: Sequence[Place], joins: Joins) -> Iterable[Subject]:
        """Finds the objects that the subject's own selector matches."""
        terms, by_pod = selector_of(subject), self.selected == "pod"
        if terms is None:
            return ()
        found = chain.from_iterable(joins.selected(place, kind, terms, by_pod=by_pod) for place in places)
        may_select_itself = by_pod and not kind and subject.workload and terms
        if may_select_itself and all(term.holds(subject.pod_labels) for term in terms):
            # The subject comes first, since it is often all that is sought, and the search is lazy.
            return chain([subject], (other for other in found if other is not subject))
        return found

    def names_of(self, subject: Subject) -> list[str]:
        try:
            found = self.by.fetch(subject.value, Focus(subject.value, subject).lookup) if self.by else subject.name
        except EvaluationError:
            return []
        return [name for name in (found if isinstance(found, list) else [found]) if isinstance(name, str)]

    def _namespaces(self, focus: Focus, joins: Joins) -> list[str | None]:
        found = self.namespaces.fetch(focus.value, focus.lookup) if isinstance(self.namespaces, Path) else None
        if self.namespaces == "any":
            return [None]
        names = [name for name in (found if isinstance(found, list) else [found]) if isinstance(name, str)]
        return [*dict.fromkeys(names)] or [joins.namespace_of(focus.subject)]


def _text(given: str | Path | None, focus: Focus) -> str | None:
    if not isinstance(given, Path):
        return given
    value = given.fetch(focus.value, focus.lookup)
    if not (isinstance(value, str) and value):
        raise EvaluationError(f"{given.text} must be a name, but is missing or no string")
    return value


@dataclass(frozen=True)
class Related:
    relation: Relation
    where: Sequence[Clause]
    expect: Sequence[Clause]
    together: Sequence[Clause]
    optional: bool

    def check(self, focus: Focus, joins: Joins) -> Sequence[ClauseFailure]:
        found, absence = self.relation.find(focus, joins)
        related = []
        for subject in found:
            inner = Focus(subject.value, subject, focus)
            if all_hold(self.where, inner, joins):
                related.append(inner)
                if not (self.expect or self.together):
                    return ()
        if not related:
            at = _step(focus, self.relation.name) if isinstance(self.relation.name, Path) else focus
            return () if self.optional else (ClauseFailure(at, f"{absence} that fits" if self.where else absence),)
        failures = [failure for inner in related for failure in check_all(self.expect, inner, joins)]
        all_of_them = Focus([inner.value for inner in related], focus.subject, focus)
        return failures + check_all(self.together, all_of_them, joins)
