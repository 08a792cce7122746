"""Parses a rule's paths. They fetch and never judge, and what JMESPath would silently get wrong is refused on
loading.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from ...core.errors import KeelsonError
from ...manifests.documents import Key
from .values import MISSING, EvaluationError, type_name

Node = Any
Variables = Callable[[str], Any]

MAX_LENGTH = 2000
_QUOTED_OR_VARIABLE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|\$(\w+)""")
_CHAINS = ("subexpression", "index_expression", "pipe")
_VERDICTS = {"comparator": "a comparison", "not_expression": "!", "and_expression": "&&", "or_expression": "||"}


class Path:
    """A head that needs the interpreter, if any, and then plain keys. Those are followed here, which is faster, tells
    a missing key from a null, and says where the value is."""

    def __init__(self, text: str, variables: Collection[str]) -> None:
        self.text = text
        self.was_tried = self.was_found = False
        steps = _steps(_parse(text, variables))
        plain = len(steps)
        while plain and steps[plain - 1]["type"] in ("field", "index"):
            plain -= 1
        self.keys: tuple[Key, ...] = tuple(step["value"] for step in steps[plain:])
        self._head = steps[:plain]
        is_variable = plain == 1 and steps[0]["type"] == "function_expression" and steps[0]["value"] == "variable"
        self._variable = steps[0]["children"][0]["value"] if is_variable else None
        self._interpreter = None
        if self._head and not is_variable:
            from .jmespath_dialect import Interpreter

            self._interpreter = Interpreter()

    @property
    def is_interpreted(self) -> bool:
        return self._interpreter is not None

    def mapping_of_entries(self, value: Any, variables: Variables) -> Any:
        """Returns the mapping, if this path is `entries(...)` of one."""
        is_entries = len(self._head) == 1 and not self.keys and self._head[0].get("value") == "entries"
        if not is_entries or self._interpreter is None:
            return None
        self._interpreter.functions.variable = variables
        return self._interpreter.visit(self._head[0]["children"][0], value)

    @property
    def unknown_fields(self) -> list[str]:
        return [name for name, found in self._interpreter.fields.items() if not found] if self._interpreter else []

    def start(self, value: Any, variables: Variables) -> Any:
        """Returns what the plain keys start from."""
        if self._interpreter is None:
            return variables(self._variable) if self._variable else value
        self._interpreter.functions.variable = variables
        try:
            for step in self._head:
                value = self._interpreter.visit(step, value)
        except (ValueError, TypeError, OverflowError) as error:  # Its own errors are ValueErrors, and quote the value.
            function = getattr(error, "function_name", None)
            raise EvaluationError(
                f"{self.text} gives {f'{function}()' if function else 'a function'} the wrong type"
            ) from None
        return MISSING if value is None else value

    def fetch(self, value: Any, variables: Variables) -> Any:
        self.was_tried = True
        if self._head:
            value = variables(self._variable) if self._variable else self.start(value, variables)
        for key in self.keys:
            if type(value) is dict and type(key) is str:
                value = value.get(key, MISSING)
            elif type(value) is list and type(key) is int:
                value = value[key] if -len(value) <= key < len(value) else MISSING
            elif value is None or value is MISSING:
                return MISSING
            else:
                raise EvaluationError(f"{self.text} meets a {type_name(value)} that cannot have {key!r}")
        self.was_found = self.was_found or value is not MISSING
        return value


def _parse(text: str, variables: Collection[str]) -> Node:
    import jmespath

    def expand(found: re.Match[str]) -> str:
        if found[1] and found[1] not in variables:
            raise KeelsonError(f"there is no variable ${found[1]}; there are ${', $'.join(sorted(variables))}")
        return f"variable('{found[1]}')" if found[1] else found[0]

    if re.search(r"^\s*&|\bvariable\s*\(", text):
        raise KeelsonError("it must fetch a value, and name a variable as $NAME")
    if len(text) > MAX_LENGTH:
        raise KeelsonError(f"it is longer than {MAX_LENGTH} characters")
    try:
        tree: Node = jmespath.compile(_QUOTED_OR_VARIABLE.sub(expand, text)).parsed
    except (ValueError, RecursionError):
        raise KeelsonError('it is not JMESPath; a key with . / or - goes in quotes, as in labels."a.b/c"') from None
    for trap in _traps(tree, in_filter=False):
        raise KeelsonError(trap)
    return tree


def _steps(node: Node) -> list[Node]:
    if node["type"] in _CHAINS:
        return [step for child in node["children"] for step in _steps(child)]
    return [] if node["type"] in ("identity", "current") else [node]


def _traps(node: Node, *, in_filter: bool) -> Iterator[str]:
    kind = node["type"]
    children = [child for child in node.get("children", ()) if isinstance(child, dict)]
    if kind in _VERDICTS and not in_filter:
        yield f"{_VERDICTS[kind]} belongs in a [?filter]; judge with an operator, and default with not_null()"
    yield from _own_traps(node, children)
    for position, child in enumerate(children):
        yield from _traps(child, in_filter=in_filter or (kind == "filter_projection" and position == 2))


def _own_traps(node: Node, children: list[Node]) -> Iterator[str]:
    """Yields the ways in which this one node of a JMESPath expression means something else than it seems to."""
    kind = node["type"]
    if kind == "field" and node["value"] in ("true", "false", "null"):
        yield f"a bare {node['value']} names a field; write `{node['value']}` in backticks"
    if kind in ("subexpression", "comparator") and children[0]["type"] == "not_expression":
        yield "! binds to the first name alone; put what it negates in parentheses"
    if kind == "comparator":
        yield from _comparison_traps(node)
    if kind == "filter_projection" and [step["type"] for step in _steps(children[1])[:1]] == ["index"]:
        yield "[?filter][0] indexes each match; for the first match write [?filter] | [0]"
    if kind == "function_expression":
        yield from _function_traps(node["value"], len(children))


def _comparison_traps(node: Node) -> Iterator[str]:
    if node["value"] not in ("eq", "ne"):
        yield "< and > order text by letter and pass over what is missing; use `where` with at_least or at_most"
    sides = [_steps(child) for child in node["children"]]
    if all(steps and steps[0]["type"] == "field" for steps in sides):
        yield "two fields are equal if both are missing; text goes in 'single quotes', and true in backticks"


def _function_traps(name: str, given: int) -> Iterator[str]:
    from .jmespath_dialect import OurFunctions

    function = OurFunctions.FUNCTION_TABLE.get(name)
    if function is None:
        yield f"there is no function {name}()"
    else:
        wanted = function["signature"]
        if given != len(wanted) and not (given > len(wanted) and wanted and wanted[-1].get("variadic")):
            yield f"{name}() takes {len(wanted)} arguments"
