"""Takes values from a .env file or from a Secret in a cluster. An error names a line and never quotes it."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors
from ...core.notices import Notice
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.client import connect
from ...kube.resources import SECRETS
from ..declare.sources import checked_ref
from ..stores.base import is_secret_key
from ..targets import marks
from ..targets.content import values_of

MAX_FILE_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, repr=False)
class Imported:
    values: Mapping[str, bytes]
    warnings: tuple[Notice, ...] = ()
    synced: Collection[str] = ()  # These values came from a store, and so may be older than those that it has now.
    references: Collection[str] = ()  # These values name a variable, which a shell would fill in.

    def only(self, names: Collection[str]) -> Imported:
        return replace(self, values={name: value for name, value in self.values.items() if name in names})


def read_env_file(path: Path) -> Imported:
    # `dotenv_values` would skip a line that it cannot parse, and fill in ${NAME} from our own environment.
    from dotenv.parser import parse_stream

    values: dict[str, bytes] = {}
    references = []
    for binding in parse_stream(io.StringIO(_text_of(path))):
        if binding.key is None and not binding.error:
            continue
        statement = binding.original.string
        blank_lines = statement[: len(statement) - len(statement.lstrip())].count("\n")
        where = f"Line {binding.original.line + blank_lines} of {path}"
        value = _checked_value(binding.key, binding.value, statement, where)
        name = str(binding.key)
        if values.setdefault(name, value) != value:
            raise KeelsonError(f"{where} gives {quoted(name)} a second, different value. Keep one.")
        is_literal = re.match(r"[^=]*=\s*'", statement)
        if re.search(rb"\$\{\w+[:}]", value) and not is_literal:
            references.append(name)
    if not values:
        raise KeelsonError(f"{path} holds no NAME=value line. Check that it is the right file.")
    return Imported(values, references=references)


def _checked_value(name: str | None, value: str | None, statement: str, where: str) -> bytes:
    if name is None or value is None or not is_secret_key(name):
        raise KeelsonError(f"{where} is not NAME=value. Check its name, and the quotes of a value on several lines.")
    if _is_wrapped_base64(statement):
        raise KeelsonError(
            f"{where} looks like the end of a base64 value. Put that value on one line, or in quotes. "
            'If it is a name with an empty value, write NAME="".'
        )
    # Before 1.2.4, which needs Python 3.10, the library takes a comment for the value of `NAME= # comment`.
    return b"" if re.match(r"[^=]*=[ \t]+#", statement) else value.encode()


def read_secret(name: Mapping[str, str], params: Mapping[str, Any], environ: Mapping[str, str]) -> Imported:
    ref = checked_ref(Ref(SECRETS.kind, name["namespace"], name["name"]))
    with connect(params, environ, read_only=True) as client:
        secret = client.get(SECRETS, ref.namespace, ref.name)
        if secret is None or not secret.get("data"):
            raise KeelsonError(f"{ref} does not exist or is empty, so there is nothing to import. Check `from_secret`.")
        values = values_of(secret)
        synced = set(values) if marks.is_ours(secret) else set(marks.record_in(secret, marks.MERGED_ANNOTATION))
        return Imported(values, client.warnings, synced)


def _is_wrapped_base64(statement: str) -> bool:
    """Tells the padded last line of a wrapped value, which would be stored as a name and shown in the output."""
    line = statement.strip()
    if not re.fullmatch(r"[A-Za-z0-9]+==?", line):
        return False
    is_mixed_case = line not in (line.upper(), line.lower())
    return line.endswith("==") or (is_mixed_case and len(line) % 4 == 0)


def _text_of(path: Path) -> str:
    with explain_os_errors("read", path), path.open(encoding="utf-8-sig") as file:
        try:
            text = file.read(MAX_FILE_BYTES + 1)
        except UnicodeError:
            raise KeelsonError(f"{path} is not UTF-8. Save it in that encoding.") from None
    if len(text) > MAX_FILE_BYTES:
        raise KeelsonError(f"{path} is larger than 4 MiB. Check that it is the right file.")
    return text
