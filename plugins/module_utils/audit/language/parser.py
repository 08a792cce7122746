"""Turns the clauses of a policy into objects, and refuses any that could not mean what it says."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...core.errors import KeelsonError
from .clauses import AnyOf, Clause, Items, Related, Relation, Test, Value, When, Worded
from .operators import OPERATORS
from .paths import Path
from .syntax import Part

_ITEMS = ("where", "expect", "optional", "as")
FORMS = {
    "path": ("expect", "optional", "as", "ignore_case", *OPERATORS),
    "each": _ITEMS,
    "some": _ITEMS,
    "any_of": (),
    "when": ("expect",),
    "related": ("where", "expect", "together", "optional"),
}
RELATION_KEYS = ("kind", "group", "name", "by", "selects", "selected", "namespaces")
_VARIABLES = frozenset(("object", "pod", "containers"))


@dataclass
class ClauseParser:
    """For one rule. `lenient` collects the paths at which a typo would let everything pass."""

    lenient: list[tuple[Part, Path]] = field(default_factory=list)
    optional_kinds: list[tuple[Part, str]] = field(default_factory=list)

    def clauses(
        self, part: Part, variables: frozenset[str] = _VARIABLES, *, is_condition: bool = False
    ) -> list[Clause]:
        if part.value == []:
            raise part.error("is empty, so it would check nothing")
        return [self._clause(item, variables, is_condition) for item in part.elements()]

    def _clause(self, part: Part, variables: frozenset[str], is_condition: bool) -> Clause:
        forms = [form for form in FORMS if form in part.require(dict)]
        if len(forms) != 1:
            part.allowing({"message", *FORMS, *(key for keys in FORMS.values() for key in keys)})
            raise part.error(f"needs exactly one of {', '.join(FORMS)}")
        part.allowing(("message", forms[0], *FORMS[forms[0]]))
        clause = self._form(forms[0], part, variables, is_condition)
        return Worded(clause, part["message"].require(str).removesuffix(".")) if "message" in part else clause

    def _form(self, form: str, part: Part, variables: frozenset[str], is_condition: bool) -> Clause:
        name, optional = self._variable(part), part.optional("optional", bool, False)
        inner = variables | {name} if name else variables
        may_be_absent = optional or is_condition

        def below(key: str, *, required: bool = False) -> list[Clause]:
            is_test = is_condition or key in ("where", "when")
            return self.clauses(part[key], inner, is_condition=is_test) if required or key in part else []

        if form == "any_of":
            return self._any_of(part[form], variables, is_condition)
        if form == "when":
            return When(below("when"), below("expect", required=True))
        if form == "related":
            relation = self._relation(part[form], variables)
            if may_be_absent and isinstance(relation.kind, str):
                self.optional_kinds.append((part, relation.kind))
            return Related(relation, below("where"), below("expect"), below("together"), optional)
        path = self._path(part[form], variables)
        if may_be_absent or part.value.keys() & {"absent", "unset"} or path.is_interpreted:
            self.lenient.append((part, path))
        if form != "path":
            return Items(path, below("where"), below("expect", required=True), optional, name, form == "some")
        return Value(path, self._tests(part, variables), below("expect"), optional, name)

    def _any_of(self, part: Part, variables: frozenset[str], is_condition: bool) -> AnyOf:
        if not part.require(list):
            raise part.error("is empty")
        return AnyOf([self._alternative(item, variables, is_condition) for item in part.elements()])

    def _tests(self, part: Part, variables: frozenset[str]) -> list[Test]:
        tests = [self._test(part, key, variables) for key in part.value if key in OPERATORS]
        if not tests and "expect" not in part:
            raise part.error("needs an operator, such as `equals`, or `expect`")
        return tests

    def _alternative(self, part: Part, variables: frozenset[str], is_condition: bool) -> list[Clause]:
        if isinstance(part.value, list):
            return self.clauses(part, variables, is_condition=is_condition)
        return [self._clause(part, variables, is_condition)]

    def _test(self, part: Part, key: str, variables: frozenset[str]) -> Test:
        given = self._operand(part[key], variables)
        if isinstance(given, Path):
            if "ignore_case" in part:
                raise part["ignore_case"].error("cannot go with `from`")
            return Test(OPERATORS[key], given)
        try:
            prepared = OPERATORS[key].operand(given)
        except KeelsonError as error:
            raise part[key].error(error) from None
        if part.optional("ignore_case", bool, False):
            if not isinstance(prepared, re.Pattern):
                raise part["ignore_case"].error("goes with `matches` and `not_matches` alone")
            prepared = re.compile(prepared.pattern, re.IGNORECASE)
        return Test(OPERATORS[key], given, prepared)

    def _relation(self, part: Part, variables: frozenset[str]) -> Relation:
        part.allowing(RELATION_KEYS)
        if sum(key in part for key in ("name", "selects", "selected")) != 1 or ("by" in part and "name" not in part):
            raise part.error("needs exactly one of name, selects and selected; `by` goes with `name`")

        def text_or_path(key: str) -> str | Path | None:
            given = self._operand(part[key], variables) if key in part else None
            return given if given is None or isinstance(given, Path) else part[key].require(str)

        selected, namespaces = part.choice("selected", ("pod", "object")), text_or_path("namespaces")
        if isinstance(namespaces, str):
            part.choice("namespaces", ("any",))
        if selected != "pod" and "kind" not in part:
            raise part.error("needs `kind`")
        return Relation(
            kind=text_or_path("kind"),
            group=part["group"].require(str) if "group" in part else None,
            namespaces=namespaces,
            name=text_or_path("name"),
            by=self._path(part["by"], _VARIABLES) if "by" in part else None,
            selects=part.choice("selects", ("pod", "object")),
            selected=selected,
        )

    def _operand(self, part: Part, variables: frozenset[str]) -> object:
        is_path = isinstance(part.value, dict) and part.value.keys() == {"from"} and isinstance(part.value["from"], str)
        return self._path(part["from"], variables) if is_path else part.value

    @staticmethod
    def _path(part: Part, variables: frozenset[str]) -> Path:
        text = part.require(str).strip()
        try:
            return Path(text, variables)
        except KeelsonError as error:
            raise part.error(error) from None

    @staticmethod
    def _variable(part: Part) -> str | None:
        name = part.optional("as", str, "")
        if "as" in part and (not re.fullmatch(r"[A-Za-z_]\w*", name) or name in _VARIABLES):
            raise part["as"].error("must be a new name of letters, digits and _")
        return name or None
