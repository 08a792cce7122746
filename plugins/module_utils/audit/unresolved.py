"""Finds the names in a policy's own rules that no object had, and tells a typo from a field that nobody uses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from typing import NamedTuple

from ..core.document import dig
from .engine import Verdicts
from .language.policy import Rule
from .language.syntax import Part
from .model.findings import Finding
from .schema.built_in import BuiltInKinds

_LIKENESS = 0.85


class Unresolved(NamedTuple):
    rule: Rule
    clause: Part
    name: str  # This is a path or a kind.

    @property
    def is_expected(self) -> bool:
        return "absent" in self.clause or "unset" in self.clause

    def __str__(self) -> str:
        place = ":".join(str(piece) for piece in (self.clause.document.file, self.clause.line) if piece)
        return f"{place}: {self.name} was found in no object"


def unresolved_in(rules: Sequence[Rule], kinds: set[str]) -> Iterator[Unresolved]:
    for rule in rules:
        yield from (Unresolved(rule, clause, kind) for clause, kind in rule.optional_kinds if kind not in kinds)
        for clause, path in rule.lenient:
            is_never_found = path.was_tried and not path.was_found and not path.unknown_fields
            for name in [path.text] if is_never_found else path.unknown_fields:
                yield Unresolved(rule, clause, name)


def misspelt_among(unresolved: Sequence[Unresolved], verdicts: Verdicts, kubernetes_version: str) -> Iterator[Finding]:
    """Only Kubernetes' own kinds have a vocabulary that is known here."""
    if not unresolved or find_spec("kubernetes_validate") is None:
        return
    built_in = BuiltInKinds(kubernetes_version)
    known, free_form = built_in.vocabulary()
    for entry in unresolved:
        kinds = {(dig(subject.value, "apiVersion"), subject.kind) for subject in verdicts.judged.get(entry.rule, ())}
        if not all(isinstance(version, str) and (version, kind) in built_in.names for version, kind in kinds):
            continue
        for word in _words_up_to(entry):
            if word in free_form:
                break
            if word not in known and (meant := get_close_matches(word, known, 1, _LIKENESS)):
                message = f"Kubernetes has no {word}, so that clause of {entry.rule.code} checks nothing."
                yield entry.clause.finding("RULE_MISSPELT", "error", message, f"Write {meant[0]}.")


def _words_up_to(entry: Unresolved) -> list[str]:
    """Returns the keys that the enclosing clauses follow, and then those of the name itself."""
    top, keys = entry.clause.document.value, list(map(str, entry.clause.keys))
    outer = (dig(top, *keys[:depth], form) for depth in range(len(keys) + 1) for form in ("path", "each", "some"))
    text = " ".join([*(path for path in outer if isinstance(path, str)), entry.name])
    without_literals = re.sub(r"'[^']*'|`[^`]*`|\$\w+|\w+\(", " ", text)
    return list(dict.fromkeys(re.findall(r"\w+", without_literals)))
