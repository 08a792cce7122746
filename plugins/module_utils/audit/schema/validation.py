"""Validates an object against a schema, and words each refusal without the value."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

from ...core.document import dig
from ...core.text import listed
from ...manifests.documents import Key
from ..language.values import type_name
from .built_in import IS_SET
from .formats import FORMATS
from .refusals import Schema

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "is too small",
    "exclusiveMaximum": "is too large",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "minProperties": "must have at least {} keys",
    "maxProperties": "must have at most {} keys",
    "pattern": "must match {}",
}
_MAX_REFUSALS = 50  # This counts for each object.


class Violation(NamedTuple):
    code: str
    keys: tuple[Key, ...]
    problem: str  # This completes a sentence that starts with the field's path.
    is_near_miss: bool = False  # The field is unknown, but close to a real one.


class Validator:
    def __init__(self, schema: Schema) -> None:
        """Raises ValueError if the schema is invalid."""
        import jsonschema_rs

        self._schema = schema
        self._compiled = jsonschema_rs.Draft4Validator(
            schema,
            formats={name: form.holds for name, form in FORMATS.items()},
            validate_formats=True,
            pattern_options=jsonschema_rs.RegexOptions(),  # This engine takes linear time, as the server's does.
        )

    def refusals(self, value: Any) -> list[Violation]:
        if self._compiled.is_valid(value):
            return []
        errors = islice(self._compiled.iter_errors(value), _MAX_REFUSALS)
        found = [refusal for error in errors for refusal in self._explain(error, value)]
        # A value of the wrong type fails every other demand too, and one word on it is enough.
        mistyped = {refusal.keys for refusal in found if refusal.code == "SCHEMA_WRONG_TYPE"}
        return [refusal for refusal in found if refusal.code == "SCHEMA_WRONG_TYPE" or refusal.keys not in mistyped]

    def _explain(self, error: Any, whole: Any) -> Iterator[Violation]:
        keys = _own_keys(whole, error.instance_path)
        schema, keyword = self._schema_at(keys), error.schema_path[-1]
        if keyword == "additionalProperties":
            yield from _unknown_fields(keys, error.instance, schema.get("properties", {}))
        elif keyword == "required":
            yield Violation("SCHEMA_MISSING_FIELD", (*keys, error.kind.property), "is missing")
        elif keyword == "type":
            yield Violation("SCHEMA_WRONG_TYPE", keys, _wrong_type(schema, error.instance))
        elif keyword == "enum":
            choices = [str(choice) for choice in schema.get("enum", ()) if choice not in ("", None)]
            yield Violation("SCHEMA_INVALID", keys, f"must be one of {listed(choices, 12)}")
        elif keyword == "format":
            yield Violation("SCHEMA_INVALID", keys, f"must be {FORMATS[error.kind.format].words}")
        elif keyword == "not":
            problem = error.kind.schema["title"]
            yield Violation(
                "SCHEMA_MISSING_FIELD" if problem == IS_SET["not"]["title"] else "SCHEMA_INVALID", keys, problem
            )
        else:
            problem = _BOUNDS.get(keyword, "fits none of the forms that its CRD allows")
            yield Violation(
                "SCHEMA_INVALID", keys, problem.format(schema.get("goPattern" if keyword == "pattern" else keyword))
            )

    def _schema_at(self, keys: Sequence[Key]) -> Schema:
        schema = self._resolved(self._schema)
        for key in keys:
            if isinstance(key, int):
                schema = self._resolved(schema.get("items", {}))
            else:
                schema = self._resolved(schema.get("properties", {}).get(key, schema.get("additionalProperties") or {}))
        return schema

    def _resolved(self, schema: Any) -> Schema:
        if not isinstance(schema, dict):
            return {}
        if "$ref" in schema:
            return self._resolved(self._schema["definitions"][schema["$ref"].rpartition("/")[2]])
        return self._resolved(schema["allOf"][0]) if "allOf" in schema and "type" not in schema else schema


def nearest(name: str, known: Collection[str]) -> str | None:
    by_lower_case = {other.lower(): other for other in known}
    guesses = get_close_matches(name[:100].lower(), list(by_lower_case), 1, 0.7)
    return by_lower_case[guesses[0]] if guesses else None


def _unknown_fields(keys: tuple[Key, ...], value: Any, known: Collection[str]) -> Iterator[Violation]:
    for name in islice((name for name in value if name not in known), _MAX_REFUSALS):
        meant = nearest(name, known)
        problem = f"is unknown; did you mean {meant}?" if meant else "is unknown"
        yield Violation("SCHEMA_UNKNOWN_FIELD", (*keys, name), problem, is_near_miss=bool(meant))


def _wrong_type(schema: Schema, value: Any) -> str:
    types = schema.get("type", ())
    wanted = " or ".join(_TYPES[name] for name in ([types] if isinstance(types, str) else types) if name in _TYPES)
    advice = "; put it in quotes" if wanted == "text" and isinstance(value, (bool, int, float)) else ""
    return f"must be {wanted}, but is a {type_name(value)}{advice}"


def _own_keys(value: Any, path: Sequence[Key]) -> tuple[Key, ...]:
    """The validator gives a key of digits as a number."""
    keys: list[Key] = []
    for step in path:
        keys.append(str(step) if isinstance(value, dict) else step)
        value = dig(value, str(step))
    return tuple(keys)
