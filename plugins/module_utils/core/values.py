"""Reads lists and booleans as people type them in an inventory, in the environment or after `-e`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1", "y", "t"), True),
    **dict.fromkeys(("false", "no", "off", "0", "n", "f"), False),
}


def as_boolean(value: object) -> bool | None:
    """Reads true or false in any usual spelling, or returns None if the value is neither."""
    return _BOOLEANS.get(str(value).strip().lower())


def as_list(value: Any) -> list[Any]:
    """Reads a list. A string is split at its commas, as Ansible does. `-e name=[a,b]` gives one too."""
    if isinstance(value, str):
        is_bracketed = value.startswith("[") and value.endswith("]")
        items = (item.strip(" \"'") for item in (value[1:-1] if is_bracketed else value).split(","))
        return [item for item in items if item]
    return list(value) if isinstance(value, Sequence) else [] if value is None else [value]


def plain(value: object) -> Any:
    """Copies a value into plain lists, dicts and strings, without the tags that Ansible puts on them."""
    return json.loads(json.dumps(value, default=str))
