"""Composes a HelmRelease's values as helm-controller does."""

from __future__ import annotations

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Optional

from ...core.document import Node
from ...core.text import quoted
from ...manifests.documents import Key
from ...manifests.overrides import mapping_in, merged
from .context import NotHereError

# It gives the keys of the ConfigMap or the Secret that an entry of `valuesFrom` names, if that is here.
Lookup = Callable[[Node], Optional[dict[str, Optional[str]]]]

_STEP = re.compile(r"((?:\\.|[^\\.\[=,])+)((?:\[[0-9]{1,4}\])*)(?:\.|\Z)", re.DOTALL)
_ITEM = r"(?:\\.|[^\\,}])*"
_STAND_IN = "unknown"


def release_values(spec: Node, lookup: Lookup) -> tuple[dict[str, Any], list[str]]:
    """Returns the values, and a sentence for each part of them that cannot be read.

    A `targetPath` is set after the inline values are merged in, and changes the very mappings that those are made of.
    That is why it beats them in Flux, and only below a mapping that no earlier entry has too.
    """
    inline = deepcopy(spec.get("values", {}).require(dict))
    values: dict[str, Any] = {}
    unknown = []
    for entry in spec.get("valuesFrom", []).elements():
        texts, key = lookup(entry) or {}, entry.get("valuesKey", "values.yaml").text()
        if key not in texts and entry.get("optional").value:
            continue
        holder = f"{entry['kind'].text()} {quoted(entry['name'].text())}"
        if (text := texts.get(key)) is None:
            unknown.append(f"Its values in the {holder} cannot be read from this repository.")
        if path := entry.get("targetPath", "").require(str):
            values = merged(values, inline)
            _set(values, _keys_in(path), _STAND_IN if text is None else _value_of(text, entry))
        else:
            values = merged(values, mapping_in(text or "", f"The {holder}"))
    return merged(values, inline), unknown


def _keys_in(path: str) -> list[Key]:
    """Reads a name in the syntax of Helm's --set."""
    keys: list[Key] = []
    position = 0
    while position < len(path):
        step = _STEP.match(path, position)
        if step is None:
            raise NotHereError(f"Its targetPath {quoted(path)} cannot be reproduced here.")
        keys += [_unescaped(step[1]), *map(int, re.findall(r"\d+", step[2]))]
        position = step.end()
    return keys


def _value_of(text: str, entry: Node) -> Any:
    if not text and "[" in entry["targetPath"].text():
        raise NotHereError("Helm drops an empty value whose targetPath is in a list. Give it a value.")
    if entry.get("literal").value:
        return text
    is_quoted = bool(text) and text[0] == text[-1] and text[0] in "'\""
    typed = str if is_quoted else _typed
    text = text.strip("'\"") if is_quoted else text
    if re.fullmatch(rf"\{{{_ITEM}(?:,{_ITEM})*\}}", text, re.DOTALL):
        return [typed(_unescaped(item)) for item in re.findall(rf"({_ITEM})[,}}]", text[1:], re.DOTALL)]
    if text.startswith("{") or not re.fullmatch(r"(?:\\.|[^\\,])*", text, re.DOTALL):
        raise NotHereError("Helm would not read the value for a targetPath as one value. Set `literal`.")
    return typed(_unescaped(text))


def _typed(text: str) -> Any:
    if re.fullmatch(r"0|(?!0)[-+]?[0-9]{1,19}", text) and abs(int(text)) < 2**63:
        return int(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _set(holder: Any, keys: list[Any], value: Any) -> None:
    key, *rest = keys
    fits = isinstance(holder, list) if isinstance(key, int) else isinstance(holder, dict)
    if not fits:
        raise NotHereError("A targetPath leads through a value that is no mapping or list, which Flux refuses.")
    if isinstance(key, int):
        holder.extend([None] * (key + 1 - len(holder)))
    if not rest:
        holder[key] = value
        return
    if holder[key] is None if isinstance(key, int) else key not in holder:
        holder[key] = [] if isinstance(rest[0], int) else {}
    _set(holder[key], rest, value)
