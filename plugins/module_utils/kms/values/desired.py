"""Defines what a task wants each name at one path to hold."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, Union

from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.notices import Notice
from ...core.text import listed, quoted
from .importing import Imported, read_env_file, read_secret

MAX_VALUE_BYTES = 3 * 1024 * 1024  # Go's ZAP clients misread a reply above 5 MB.
_LENGTHS = range(16, 4097)
_MAX_ROTATION_CHARACTERS = 200


class Goal(Enum):
    ABSENT = "absent"
    GENERATED = "generated"


@dataclass(frozen=True, repr=False)
class Given:
    value: bytes
    only_if_missing: bool = False


Desired = Union[Given, Goal]


@dataclass(frozen=True, repr=False)
class DesiredValues:
    by_name: Mapping[str, Desired]
    length: int
    rotation: str | None = None
    warnings: tuple[Notice, ...] = ()

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> DesiredValues:
        _check_options(params)
        imports = _imports(params, environ)
        wanted = _declared(params)
        for imported in imports:
            wanted += [(name, Given(value, name in imported.synced)) for name, value in imported.values.items()]
        if params["state"] == "absent":
            names = [name for name, _desired in wanted] if params["keys"] is None else params["keys"]
            wanted = [(name, Goal.ABSENT) for name in names]
        else:
            _check_references(imports, Consent.parse("allow_references", params["allow_references"]))
        _check_values(wanted, params["env"])
        warnings = tuple(warning for imported in imports for warning in imported.warnings)
        return cls(dict(wanted), params["length"], _rotation_label(params), warnings)

    @property
    def generated(self) -> list[str]:
        return [name for name, desired in self.by_name.items() if desired is Goal.GENERATED]


def _check_options(params: Mapping[str, Any]) -> None:
    is_import = params["env_file"] is not None or params["from_secret"] is not None
    if params["keys"] and params["state"] != "absent" and not is_import:
        raise KeelsonError(
            "`keys` names what `state: absent` deletes, or what an import takes. Use `values` or `generate` to write."
        )
    if params["length"] not in _LENGTHS:
        raise KeelsonError(f"`length` must be between {_LENGTHS[0]} and {_LENGTHS[-1]}.")
    if is_import and params["keys"] == [] and params["state"] != "absent":
        raise KeelsonError("`keys` is empty, so nothing would be imported. Name some, or remove it to import all.")


def _rotation_label(params: Mapping[str, Any]) -> str | None:
    label = params["rotation"]
    if label is None:
        return None
    if not params["generate"] or params["state"] == "absent":
        raise KeelsonError("`rotation` replaces the values in `generate`. Name some there, or remove it.")
    if type(label) not in (str, int):
        raise KeelsonError("`rotation` is not a string. Quote it, since YAML reads 2026.10 and 2026.1 as one number.")
    if not 0 < len(str(label).strip()) <= _MAX_ROTATION_CHARACTERS:
        raise KeelsonError(f"`rotation` takes a label of 1 to {_MAX_ROTATION_CHARACTERS} characters, such as 2026-Q4.")
    return str(label)


def _declared(params: Mapping[str, Any]) -> list[tuple[str, Desired]]:
    wanted: list[tuple[str, Desired]] = []
    for name, value in (params["values"] or {}).items():
        wanted.append((name, Given(_text(name, value).encode())))
    for name, value in (params["base64_values"] or {}).items():
        wanted.append((name, Given(_binary(name, value))))
    return wanted + [(name, Goal.GENERATED) for name in params["generate"] or ()]


def _imports(params: Mapping[str, Any], environ: Mapping[str, str]) -> list[Imported]:
    if params["state"] == "absent" and params["keys"] is not None:
        return []
    imports = []
    if params["env_file"] is not None:
        imports.append(read_env_file(Path(params["env_file"])))
    if params["from_secret"] is not None:
        imports.append(read_secret(params["from_secret"], params, environ))
    if params["keys"] is None or not imports:
        return imports
    if missing := set(params["keys"]).difference(*(imported.values for imported in imports)):
        raise KeelsonError(f"`keys` names {listed(map(quoted, missing))}, which the import does not have. Correct it.")
    return [imported.only(params["keys"]) for imported in imports]


def _check_references(imports: list[Imported], consent: Consent) -> None:
    names = [name for imported in imports for name in imported.references if name in imported.values]
    if refused := [name for name in names if not consent.covers(name)]:
        raise KeelsonError(
            f"In `env_file`, the value of {listed(refused)} names a variable, and we fill none in. Write the value "
            "out, put it in single quotes if it is meant as it stands, or add its name to `allow_references`."
        )


def _check_values(wanted: list[tuple[str, Desired]], env: str) -> None:
    counts = Counter(name for name, _desired in wanted)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise KeelsonError(f"Given more than once: {listed(map(quoted, twice))}. Keep one of each.")
    for name in (env, *counts):
        _check_name(name)
    large = [name for name, desired in wanted if isinstance(desired, Given) and len(desired.value) > MAX_VALUE_BYTES]
    if large:
        raise KeelsonError(f"Above the limit of 3 MiB for a value: {listed(map(quoted, large))}.")


def _check_name(name: str) -> None:
    if not name or not name.isprintable() or "/" in name:
        raise KeelsonError(f"{quoted(name)} cannot be a name or an env. Leave out '/' and control characters.")


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):  # YAML has already turned 0123 or `no` into something else.
        raise KeelsonError(f"The value of {quoted(name)} is not a string. Quote it.")
    return value


def _binary(name: str, value: object) -> bytes:
    try:
        return base64.b64decode("".join(_text(name, value).split()), validate=True)
    except ValueError:
        raise KeelsonError(f"The value of {quoted(name)} in `base64_values` is not base64.") from None
