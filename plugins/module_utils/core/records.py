"""Carries dataclasses between the tasks of one run as JSON, and checks their shape on arrival.

A record's fields are strings, numbers, booleans, enums, records, and `Optional`, `tuple[X, ...]` and `dict[str, X]` of
those. The JSON follows the names of the fields, so it must never be stored.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from enum import Enum
from functools import cache
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from .errors import KeelsonError

Record = TypeVar("Record")

_fields: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def dump(record: Any) -> Any:
    return json.loads(json.dumps(asdict(record)))


def load(shape: type[Record], data: object) -> Record:
    try:
        return cast(Record, _convert(shape, data))
    except (TypeError, ValueError, KeyError):
        raise KeelsonError(f"The {shape.__name__} that an earlier task passed on is malformed.") from None


def _convert(shape: Any, data: Any) -> Any:
    if get_origin(shape) is not None:
        return _convert_generic(get_origin(shape), get_args(shape), data)
    if is_dataclass(shape) and isinstance(data, Mapping):
        values = {key: _convert(_fields(shape)[key], value) for key, value in data.items()}
        return cast(Any, shape)(**values)
    if issubclass(shape, Enum) or isinstance(data, shape):
        return shape(data)
    raise TypeError


def _convert_generic(origin: Any, arguments: tuple[Any, ...], data: Any) -> Any:
    if origin is Union:
        return None if data is None else _convert(arguments[0], data)
    if origin is tuple and isinstance(data, Sequence) and not isinstance(data, str):
        return tuple(_convert(arguments[0], item) for item in data)
    if origin is dict and isinstance(data, Mapping):
        return {str(key): _convert(arguments[1], value) for key, value in data.items()}
    raise TypeError
