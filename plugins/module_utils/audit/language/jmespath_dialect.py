"""Evaluates JMESPath with our functions, strict equality, and projections that hide nothing."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from jmespath import Options
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from .values import EvaluationError, same

Node = Any
_ANYTHING: Any = {"types": []}


def _takes(*types: str) -> Any:
    return {"types": list(types)}


class OurFunctions(Functions):
    variable: Callable[[str], Any]

    @signature(_takes("string"))
    def _func_variable(self, name: str) -> Any:
        return self.variable(name)

    @signature(_takes("array", "null"), _takes("string"))
    def _func_named(self, items: list[Any] | None, name: str) -> Any:
        return next(
            (item for item in reversed(items or ()) if isinstance(item, dict) and item.get("name") == name), None
        )

    @signature(_takes("object", "null"))
    def _func_entries(self, mapping: dict[str, Any] | None) -> Any:
        return None if mapping is None else [{"key": key, "value": value} for key, value in mapping.items()]

    @signature(_takes("string", "null"))
    def _func_from_json(self, text: str | None) -> Any:
        try:
            return None if text is None else json.loads(text, parse_constant=int)
        except (ValueError, RecursionError):
            raise EvaluationError("from_json() was given text that is not JSON") from None

    @signature(_takes("number", "string"), _takes("number"))
    def _func_scaled(self, bound: float | str, total: float) -> float:
        if isinstance(bound, str) and not re.fullmatch(r"[0-9]{1,9}%", bound):
            raise EvaluationError("scaled() takes a number or a percentage")
        return math.ceil(int(bound[:-1]) * total / 100) if isinstance(bound, str) else bound

    @signature(_takes("array"), _ANYTHING)
    def _func_contains(self, items: list[Any], wanted: Any) -> bool:
        return any(same(item, wanted) for item in items)


class Interpreter(TreeInterpreter):
    """Notes in `fields` whether each field that it looked for was ever there."""

    def __init__(self) -> None:
        self.functions = OurFunctions()
        self.fields: dict[str, bool] = {}
        super().__init__(Options(custom_functions=self.functions))

    def visit_field(self, node: Node, value: Any) -> Any:
        if not isinstance(value, dict):
            return None
        name = node["value"]
        self.fields[name] = name in value or self.fields.get(name, False)
        return value.get(name)

    def visit_comparator(self, node: Node, value: Any) -> bool:
        return same(*(self.visit(child, value) for child in node["children"])) is (node["value"] == "eq")

    # The standard drops the entries that lack the projected field, which are the very offenders.

    def visit_projection(self, node: Node, value: Any) -> Any:
        return self._project(node, self.visit(node["children"][0], value))

    def visit_value_projection(self, node: Node, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        return self._project(node, list(base.values()) if isinstance(base, dict) else None)

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        if not isinstance(base, list):
            return None
        verdicts = ((item, self.visit(node["children"][2], item)) for item in base)
        return self._project(node, [item for item, verdict in verdicts if verdict or same(verdict, 0)])

    def _project(self, node: Node, items: Any) -> Any:
        return [self.visit(node["children"][1], item) for item in items] if isinstance(items, list) else None
