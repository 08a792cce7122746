"""Tells a path from the text of a file that was given in its place, since messages quote paths."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .errors import KeelsonError

_LONGEST_NAME = 255
_CONTENT = re.compile(
    r"""[\r\n]                              # several lines
      | -----BEGIN | LS0tLS1CRUdJT          # PEM, plain or in base64
      | (^|/)\s*(\{\s*["']|eyJ[-\w]+\.eyJ)  # JSON, or a JWT
      | (^|/)(export\s+)?[A-Z][A-Z0-9_]*=   # one line of a .env file
      | ^(export\s+)?\w+=[^/]*$
      | (^|/)hv[sb]\.[-\w]{20}              # a token of Vault
      | ^[A-Za-z0-9+/]{100,}={0,2}$         # base64
    """,
    re.VERBOSE,
)


def is_content(text: str) -> bool:
    return bool(_CONTENT.search(text)) or any(len(name) > _LONGEST_NAME for name in text.split("/"))


def shown(path: object) -> str:
    return "a path that looks like a file's text, and so is withheld" if is_content(str(path)) else str(path)


def check_paths(params: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    """Refuses a file's text in any option or suboption of the type `path`."""
    for name, option in options.items():
        given = params.get(name)
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, Mapping) and "options" in option:
                check_paths(value, option["options"])
            elif "path" in (option.get("type"), option.get("elements")) and value and is_content(str(value)):
                inline = f", or pass the text in `{name}_content`" if f"{name}_content" in options else ""
                raise KeelsonError(f"`{name}` takes a path, and this looks like a file's text. Name the file{inline}.")
