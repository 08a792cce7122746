"""Hands an Application's Helm parameters to Helm, with the meaning that `--set` gives them.

Anyone can read a process's arguments, so text goes through private files. Whole numbers, booleans and null cannot:
only `--set` gives a chart an integer, and from a values file 10485760 would render as 1.048576e+07.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.text import quoted

_ITEM = r"(?:\\.|[^\\,}])*"
_LIST = re.compile(rf"\{{{_ITEM}(?:,{_ITEM})*\}}", re.DOTALL)
_NAME = re.compile(r"(?:\\.|[^\\,=])+")
_TYPED = re.compile(r"true|false|null|0|(?!0)[-+]?[0-9]{1,19}", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Parameter:
    """One `--set`, `--set-string` or `--set-file`. The name is in Helm's own syntax, such as `hosts[0].name`."""

    name: str
    value: str | Path
    is_text: bool = False


def parameter_flags(parameters: Sequence[Parameter], scratch: Path) -> list[str]:
    """Returns Helm's flags, and writes the files that they name. Later parameters win."""
    flags = []
    for number, parameter in enumerate(parameters):
        if not _NAME.fullmatch(parameter.name):
            raise KeelsonError(f"The name of Helm parameter {number + 1} has a comma or an equals sign. Escape it.")
        if isinstance(parameter.value, Path):
            flags.append(_from_file(parameter.name, parameter.value))
        else:
            flags += _value_flags(parameter, parameter.value, scratch / f"parameter-{number}")
    return flags


def _value_flags(parameter: Parameter, text: str, file: Path) -> list[str]:
    def is_typed(value: str) -> bool:
        return not parameter.is_text and bool(_TYPED.fullmatch(value))

    if _LIST.fullmatch(text):
        items = [_unescaped(item) for item in re.findall(rf"({_ITEM})[,}}]", text[1:], re.DOTALL)]
        # This replaces the list of a values file. Each text then replaces the zero that holds its place.
        outline = ",".join(item if is_typed(item) else "0" for item in items)
        flags = [f"--set={parameter.name}={{{outline}}}"]
        for index, item in enumerate(items):
            if not is_typed(item):
                flags.append(_from_text(f"{parameter.name}[{index}]", item, file.with_suffix(f".{index}")))
        return flags
    # Argo CD escapes each comma that has no backslash before it. After two, a comma would start another parameter.
    if text.startswith("{") or re.search(r"(?<!\\)(?:\\\\)+,", text):
        raise KeelsonError(
            f"Helm would not read the parameter {quoted(parameter.name)} as one value. Use valuesObject."
        )
    value = _unescaped(text)
    if is_typed(value) or not value:  # Helm drops an empty value inside a list's item, but not an empty file.
        return [f"--set={parameter.name}={value}"]
    return [_from_text(parameter.name, value, file)]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.?)", r"\1", text, flags=re.DOTALL)


def _from_text(name: str, text: str, file: Path) -> str:
    file.write_bytes(text.encode())
    return _from_file(name, file)


def _from_file(name: str, file: Path) -> str:
    escaped = re.sub(r"[\\,]", r"\\\g<0>", str(file.absolute()))
    return f"--set-file={name}={escaped}"
