"""Evaluates a template over the values that were read from a store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import quoted
from .formatting import ActionError, check_size, decode, to_string
from .functions import FUNCTIONS
from .syntax import (
    ALL_VALUES,
    Condition,
    Expression,
    Field,
    FunctionCall,
    Literal,
    Node,
    TemplateAction,
    TemplateSyntaxError,
    Variable,
    parse,
)

MAX_CHARACTERS = 256 * 1024
MAX_WORK_BYTES = 16 * 1024 * 1024

_SHORT_CIRCUITS = ("and", "or")
FUNCTION_NAMES = frozenset({*FUNCTIONS, *_SHORT_CIRCUITS, "index"})
_LENIENT = {*_SHORT_CIRCUITS, *(name for name, function in FUNCTIONS.items() if function.takes_missing)}


class _StoredValue(bytes):
    """It is text, as in External Secrets, and also has the fields `Value` and `SecretPath`, as in a KMSSecret."""

    path: str


@dataclass(frozen=True)
class _Missing:
    """What a name that does not exist stands for. `default` and `if` take it as empty, and all else fails on it."""

    cause: str

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True, repr=False)
class Template:
    key: str
    nodes: tuple[Node, ...]

    @classmethod
    def parse(cls, key: str, text: object) -> Template:
        subject = f"The template for {quoted(key)}"
        if not isinstance(text, str):
            raise KeelsonError(f"{subject} must be a string. Quote it, and leave out !unsafe, which undoes the quotes.")
        if len(text) > MAX_CHARACTERS:
            raise KeelsonError(f"{subject} is longer than {MAX_CHARACTERS} characters. Keep long texts in the store.")
        try:
            return cls(key, parse(text, FUNCTION_NAMES))
        except UnicodeError:
            raise KeelsonError(f"{subject} is not valid Unicode.") from None
        except TemplateSyntaxError as error:
            raise KeelsonError(
                f"{subject} has an action at character {error.position + 1} that is not supported: {error}."
            ) from None

    @property
    def required_names(self) -> set[str] | None:
        """Returns the names that it always reads, or None if it can do without some or may read any."""
        if any(isinstance(node, Condition) for node in self.nodes):
            return None
        actions = (node for node in self.nodes if isinstance(node, TemplateAction))
        names = {name for action in actions for name in _names_in(action.expression)}
        return None if None in names else {name for name in names if name is not None}


def render(templates: Iterable[Template], values: Mapping[str, bytes], paths: Mapping[str, str]) -> dict[str, bytes]:
    """Returns each template's key with its output. All templates of one Secret share one allowance of work."""
    stored = {}
    for name, value in values.items():
        stored[name.encode()] = _StoredValue(value)
        stored[name.encode()].path = paths.get(name, "")
    evaluator = _Evaluator(stored)
    return {template.key: evaluator.render(template) for template in templates}


class _Evaluator:
    def __init__(self, stored: dict[bytes, _StoredValue]) -> None:
        self._stored = stored
        self._work_left = MAX_WORK_BYTES
        self._output_size = 0
        self._position = 0

    def render(self, template: Template) -> bytes:
        try:
            return b"".join(self._run(template.nodes, {ALL_VALUES.name: self._stored}))
        except ActionError as error:
            cause = str(error)
        except RecursionError:
            cause = "meets a value that is nested too deeply"
        raise KeelsonError(
            f"The template for {quoted(template.key)} has an action at character {self._position + 1} that {cause}."
        )

    def _run(self, nodes: Iterable[Node], variables: dict[str, Any]) -> Iterator[bytes]:
        for node in nodes:
            if isinstance(node, bytes):
                yield node
                continue
            self._position = node.position
            value = self._evaluate(node.expression, variables)
            if isinstance(node, Condition):
                yield from self._run(node.then if value else node.otherwise, dict(variables))
            elif node.variable:
                variables[node.variable] = value
            else:
                output = to_string(_present(value))
                self._output_size += len(output)
                check_size(self._output_size)
                yield output

    def _evaluate(self, expression: Expression, variables: Mapping[str, Any]) -> Any:
        if isinstance(expression, Literal):
            return expression.value
        if isinstance(expression, Variable):
            return variables[expression.name]
        if isinstance(expression, Field):
            return self._member(self._evaluate(expression.owner, variables), expression.name.encode(), is_written=True)
        if expression.function in _SHORT_CIRCUITS:
            return self._short_circuit(expression, variables)
        if expression.function == "index":
            return self._index(expression, variables)
        return self._call(expression.function, [self._evaluate(one, variables) for one in expression.arguments])

    def _short_circuit(self, call: FunctionCall, variables: Mapping[str, Any]) -> Any:
        if not call.arguments:
            raise ActionError(f"gives `{call.function}` no arguments")
        for argument in call.arguments:
            value = self._evaluate(argument, variables)
            if bool(value) == (call.function == "or"):
                break
        return value

    def _index(self, call: FunctionCall, variables: Mapping[str, Any]) -> Any:
        if not call.arguments:
            raise ActionError("gives index no arguments")
        value = self._evaluate(call.arguments[0], variables)
        for key in call.arguments[1:]:
            value = self._member(value, _present(self._evaluate(key, variables)), is_written=isinstance(key, Literal))
        return value

    def _member(self, owner: Any, key: Any, *, is_written: bool) -> Any:
        """Looks up a key. Only a key that is written in the template is named in an error, since a computed
        one may be a secret.
        """
        if isinstance(owner, _Missing):
            return owner
        if isinstance(owner, _StoredValue) and key in (b"Value", b"SecretPath"):
            return bytes(owner) if key == b"Value" else owner.path.encode()
        if isinstance(owner, list) and type(key) is int:
            return owner[key] if 0 <= key < len(owner) else _Missing("reads past the end of a list")
        if not (isinstance(owner, dict) and isinstance(key, bytes)):
            raise ActionError("reads a field of something that has none. Text has fields only after fromJson")
        name = quoted(decode(key)) if is_written else "a computed name"
        where = "the values read" if owner is self._stored else "the fields there"
        return owner.get(key, _Missing(f"refers to {name}, which is not among {where}. Add it, or give it a `default`"))

    def _call(self, name: str, arguments: list[Any]) -> Any:
        function = FUNCTIONS[name]
        if name == "default" and arguments and not arguments[-1]:
            _present(arguments[0])
        if function.takes_missing:
            arguments = [None if isinstance(argument, _Missing) else argument for argument in arguments]
        self._charge(list(map(_present, arguments)))
        result = function.call(name, arguments)
        if isinstance(result, bytes):
            check_size(len(result))
        self._charge(result)
        return result

    def _charge(self, value: Any) -> None:
        """Counts a value each time that it is reached, so that a list of copies of a list cannot grow unseen."""
        self._work_left -= len(value) + 16 if isinstance(value, bytes) else 16
        if self._work_left < 0:
            raise ActionError("handles more than 16 MiB for one Secret. Simplify the templates")
        if isinstance(value, dict):
            value = [*value, *value.values()]
        for item in value if isinstance(value, list) else ():
            self._charge(item)


def _present(value: Any) -> Any:
    if isinstance(value, _Missing):
        raise ActionError(value.cause)
    return value


def _names_in(expression: Expression) -> Iterator[str | None]:
    """Yields the names that an expression needs from the store, and None if that cannot be told beforehand."""
    if expression == ALL_VALUES:
        yield None
    elif isinstance(expression, Field):
        yield from [expression.name] if expression.owner == ALL_VALUES else _names_in(expression.owner)
    elif isinstance(expression, FunctionCall):
        arguments = expression.arguments
        if expression.function in _LENIENT:
            yield None
        if (name := _indexed_name(expression)) is not None:
            yield name
            arguments = arguments[2:]
        for argument in arguments:
            yield from _names_in(argument)


def _indexed_name(call: FunctionCall) -> str | None:
    """Returns NAME for a call of the form `index . "NAME"`."""
    if call.function != "index" or len(call.arguments) < 2 or call.arguments[0] != ALL_VALUES:
        return None
    key = call.arguments[1]
    return decode(key.value) if isinstance(key, Literal) and isinstance(key.value, bytes) else None
