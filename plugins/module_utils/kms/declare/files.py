"""Reads entries from the files that `files` names. They are a stored format, at version 1."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ...core.document import Key, Node
from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref
from ...core.paths import shown
from ...core.text import listed, quoted
from ...manifests.documents import Document, Problem
from ...manifests.reading import read_file
from .entry_options import ENTRY_OPTIONS, Options

FILE_VERSION = 1
_MAX_FILES = 5000
_TYPES: dict[str, type] = {"str": str, "int": int, "bool": bool, "list": list, "dict": dict}


class _MisplacedError(KeelsonError):
    def __init__(self, keys: tuple[Key, ...], message: str) -> None:
        super().__init__(message)
        self.keys = keys


class _Field(Node):
    """A value of a file, whose errors know their place."""

    def error(self, problem: object) -> KeelsonError:
        return _MisplacedError(self.keys, f"{self.path or 'The file'} {problem}.")


@dataclass(repr=False)
class Declared:
    entries: list[dict[str, Any]] = field(default_factory=list)  # Each also has its `place`.
    failures: list[Outcome] = field(default_factory=list)

    def fail(self, file: str, cause: str) -> None:
        self.failures.append(Outcome.failure(Ref("File", "", file), cause))


def read_entry_files(patterns: Sequence[str], folder: Path) -> Declared:
    declared = Declared()
    files: dict[Path, str] = {}
    for pattern in patterns:
        matches = _matches(pattern, folder)
        if not matches:
            declared.fail(shown(pattern), f"It matches no file in {folder}. Correct it, or take it out of `files`.")
        files.update({(folder / name).resolve(): name for name in matches})
    if len(files) > _MAX_FILES:
        raise KeelsonError(f"`files` matches more than {_MAX_FILES} files. Narrow its patterns.")
    for path, name in files.items():
        _read_file(path, name, declared)
    return declared


def checked_entry(entry: object) -> dict[str, Any]:
    """Returns an entry as a file would give it, with its defaults filled in."""
    return _checked_fields(_Field(entry), ENTRY_OPTIONS)


def _matches(pattern: str, folder: Path) -> list[str]:
    if (folder / pattern).is_file():  # Its name may have a character that is special in a pattern.
        return [pattern]
    paths = map(Path, glob.glob(str(Path(glob.escape(str(folder)), pattern)), recursive=True))  # noqa: PTH207
    return sorted(
        str(path.relative_to(folder) if path.is_relative_to(folder) else path) for path in paths if not path.is_dir()
    )


def _read_file(path: Path, name: str, declared: Declared) -> None:
    _text, documents = read_file(path, name)
    if not documents:
        declared.fail(name, "It is empty. Write `version: 1` and `secrets: []` if it is to declare nothing.")
    for document in documents:
        if isinstance(document, Problem):
            where = f"Line {document.line}" if document.line else "It"
            declared.fail(name, f"{where} {document.message}. Correct that.")
            continue
        try:
            for entry in _entries_in(_Field(document.value)):
                _read_entry(entry, document, declared)
        except _MisplacedError as error:
            declared.fail(name, f"Line {document.line_of(error.keys)}: {error}")


def _entries_in(top: _Field) -> Iterator[_Field]:
    _check_names(top, ("version", "secrets"))
    if top["version"].require(int) != FILE_VERSION:
        raise top["version"].error(f"must be {FILE_VERSION}. A later one needs a later keelson.cluster")
    return top["secrets"].elements()


def _read_entry(entry: _Field, document: Document, declared: Declared) -> None:
    try:
        place = f"{document.file}:{document.line_of(entry.keys)}"
        declared.entries.append({**_checked_fields(entry, ENTRY_OPTIONS), "place": place})
    except _MisplacedError as error:
        declared.fail(document.file, f"Line {document.line_of(error.keys)}: {error}")


def _checked_fields(mapping: _Field, options: Options) -> dict[str, Any]:
    _check_names(mapping, options)
    fields = {}
    for name, option in options.items():
        if name in mapping and option.get("no_log"):
            raise mapping[name].error("is secret, and such a file is not encrypted. Put this entry into `secrets`")
        is_given = option.get("required") or name in mapping
        fields[name] = _checked_value(mapping[name], option) if is_given else option.get("default")
    return fields


def _checked_value(value: _Field, option: dict[str, Any]) -> Any:
    given: Any = value.require(_TYPES[option["type"]])
    if given not in option.get("choices", [given]):
        raise value.error(f"must be one of {listed(option['choices'])}")
    if option["type"] == "list":
        return [_checked_value(item, {**option, "type": option["elements"]}) for item in value.elements()]
    return _checked_fields(value, option["options"]) if "options" in option else given


def _check_names(mapping: _Field, known: Sequence[str] | Options) -> None:
    for name, value in mapping.members().items():
        if name not in known:
            meant = "".join(f". Did you mean {other}" for other in get_close_matches(str(name), known, 1))
            raise _MisplacedError(value.keys, f"There is no field {quoted(name)}{meant}{'?' if meant else '.'}")
