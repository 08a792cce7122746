"""Reads YAML and JSON as kubectl does: split at `---`, each piece alone, and Lists opened."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Union

from .builder import Builder, DocumentError
from .documents import Document, Problem, size

with suppress(ImportError):  # The module's own check names a missing library.
    import yaml

MAX_FILE_BYTES = 32 * 1024 * 1024
_MAX_PROBLEMS = 20  # This counts for each file.
_SEPARATOR = re.compile(r"^---(.*)$", re.MULTILINE)
_HELM_SOURCE = re.compile(r"\s*# Source: [^/\n]+/(.+)")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_NOT_SPACE = re.compile(r"\S")

Read = Union[Document, Problem]


def read_file(path: Path, name: str) -> tuple[str | None, list[Read]]:
    """Returns the file's text, if it has any, and what is in it."""
    try:
        if path.exists() and not path.is_file():
            return None, [Problem(name, None, "is not a regular file")]
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            return None, [Problem(name, None, f"is larger than {MAX_FILE_BYTES >> 20} MiB")]
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        return None, [Problem(name, None, f"cannot be read: {error.strerror}")]
    except UnicodeDecodeError as error:
        return None, [Problem(name, data.count(b"\n", 0, error.start) + 1, "is not UTF-8")]
    return text, read_text(text, name)


def read_text(text: str, name: str, *, rendered: bool = False) -> list[Read]:
    """Reads rendered text. Its lines are in no file, so they are left out. Helm names the template of each document."""
    builder, found = Builder(), list[Read]()
    values = _json_values(text, builder) if _is_json(text) else _yaml_values(text, builder)
    problems = 0
    for piece, built in values:
        template = _HELM_SOURCE.match(piece) if rendered else None
        file = f"{name}/{template[1].strip()}".removeprefix("./") if template else name
        troubles = [Problem(file, line, message, is_ambiguity=True) for line, message in builder.ambiguities]
        builder.ambiguities.clear()
        if isinstance(built, DocumentError):
            troubles.append(Problem(file, built.line, str(built)))
        elif built[0] is not None:
            found.append(Document(built[0], file, () if rendered else built[1]))
        found += [Problem(file, None, t.message, t.is_ambiguity) if rendered else t for t in troubles[:_MAX_PROBLEMS]]
        problems += isinstance(built, DocumentError)
        if problems >= _MAX_PROBLEMS:
            return [*found, Problem(name, None, f"has {_MAX_PROBLEMS} unreadable documents, and was read no further")]
    return found


def without_ambiguities(read: Iterable[Read]) -> list[Read]:
    """Drops the problems of input that was read all the same, for a reader that does as kubectl does."""
    return [item for item in read if not (isinstance(item, Problem) and item.is_ambiguity)]


def open_lists(document: Document) -> Iterator[Read]:
    """Replaces each list by its items. Any kind with `items` is a list. The items of a RoleList are Roles,
    unless they say otherwise.
    """
    value = document.value
    if not _is_list(value):
        yield document
        return
    if not value["kind"].endswith("List"):
        message = "has `items` in a kind that is no List; kubectl takes only those, and kustomize may not"
        yield Problem(document.file, document.line_of(("items",)), message, is_ambiguity=True)
    position = 2
    for key, part in value.items():
        if key == "items":
            break
        position += size(part)
    for item in value["items"] or ():
        lines, position = document.lines[position : position + size(item)], position + size(item)
        if not isinstance(item, dict) or _is_list(item):
            yield Problem(document.file, lines[0] if lines else None, "has a List item that is no single object")
            continue
        if not item.get("kind") and not item.get("apiVersion"):
            item = {**item, "apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
            lines = [*lines, *lines[:1], *lines[:1]]
        yield Document(item, document.file, lines)


def _is_list(value: Any) -> bool:
    has_kind = isinstance(value, dict) and isinstance(value.get("kind"), str)
    return has_kind and "items" in value and isinstance(value["items"], (list, type(None)))


def _yaml_values(text: str, builder: Builder) -> Iterator[tuple[str, Any]]:
    parts, line = _SEPARATOR.split(text), 1
    for number, (after_dashes, piece) in enumerate(zip(("", *parts[1::2]), parts[::2])):
        body, first_line = (piece[1:], line + 1) if number else (piece, line)
        try:
            if after_dashes.strip()[:1] not in ("", "#"):
                raise DocumentError("has more than a comment after ---, which kubectl refuses", line)
            yield body, _yaml_value(body, first_line, builder)
        except DocumentError as error:
            yield body, error
        line += piece.count("\n")


def _yaml_value(piece: str, first_line: int, builder: Builder) -> tuple[Any, Any]:
    parser: Any = yaml.CBaseLoader(piece.encode())
    ended = None
    try:
        parser.get_event()
        if isinstance(parser.get_event(), yaml.StreamEndEvent):
            return None, ()
        built = builder.build(parser.get_event, first_line)
        ended = parser.get_event()
        if not isinstance(more := parser.get_event(), yaml.StreamEndEvent):
            problem = "has a --- after a lone CR or another odd line break, and kubectl would drop the rest"
            raise DocumentError(problem, first_line + more.start_mark.line)
    except yaml.MarkedYAMLError as error:
        is_unclosed = "quoted scalar" in str(error.context) or "flow" in str(error.context)
        mark = error.context_mark if is_unclosed else error.problem_mark
        line = first_line + min(mark.line if mark else 0, piece.rstrip().count("\n"))  # A mark may lie past the end.
        if getattr(ended, "explicit", False):
            raise DocumentError("goes on after ... with no ---, and kubectl would drop the rest", line) from None
        raise DocumentError(f"is not YAML: {error.problem}", line) from None  # libyaml's texts quote nothing.
    except yaml.reader.ReaderError as error:
        line = first_line + piece.encode().count(b"\n", 0, error.position)
        raise DocumentError(f"is not YAML: {error.reason}", line) from None
    return built


def _is_json(text: str) -> bool:
    """Returns whether it is JSON values, one after another. If not, it may still be YAML in flow style."""
    if text.lstrip()[:1] not in ("{", "["):
        return False
    decoder, position = json.JSONDecoder(parse_int=str, parse_constant=int), 0  # `int` refuses NaN, which is no JSON.
    try:
        while start := _NOT_SPACE.search(text, position):
            position = decoder.raw_decode(text, start.start())[1]
    except (ValueError, RecursionError):
        return False
    return True


def _json_values(text: str, builder: Builder) -> Iterator[tuple[str, Any]]:
    events = _json_events(text)
    try:
        with suppress(StopIteration):
            while True:
                yield "", builder.build(events.__next__, 1)
    except DocumentError as error:
        yield "", error


def _json_events(text: str) -> Iterator[Any]:
    """Returns JSON as YAML's events, so that one builder serves both. libyaml itself refuses some JSON."""
    starts = {"{": yaml.MappingStartEvent, "[": yaml.SequenceStartEvent}
    ends = {"}": yaml.MappingEndEvent(), "]": yaml.SequenceEndEvent()}
    mark: Any = yaml.Mark("", 0, 0, 0, None, 0)
    for found in _JSON_TOKEN.finditer(text):
        token = found[0]
        if token == "\n":
            mark = yaml.Mark("", 0, mark.line + 1, 0, None, 0)
        elif token in ends:
            yield ends[token]
        elif token in starts:
            yield starts[token](None, None, True, mark)
        elif token[0] == '"':
            value = json.loads(token).encode(errors="replace").decode() if "\\" in token else token[1:-1]
            yield yaml.ScalarEvent(None, None, (False, True), value, mark, style='"')
        else:
            yield yaml.ScalarEvent(None, None, (True, False), token, mark)
