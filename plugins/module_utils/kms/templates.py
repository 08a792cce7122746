"""The part of Go's templates that refers to a value or its path. Nothing is evaluated."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.outcomes import quoted

_SPACE = " \t\r\n"
_REFERENCE = re.compile(
    r"""\{\{(?P<before>-\s)?\s*
    (?:\.(?P<plain>[A-Za-z_]\w*) | \(\s*index\s+\.\s+"(?P<indexed>[-.\w]+)"\s*\))
    \.(?P<field>Value|SecretPath)
    (?:\s+(?P<after>-)|\s*)\}\}""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True, repr=False)
class Template:
    texts: tuple[bytes, ...]  # one more than there are references
    references: tuple[tuple[str, str], ...]  # a name, and `Value` or `SecretPath`

    @classmethod
    def parse(cls, key: str, text: object) -> Template:
        """An error gives a position and not the text, which may hold a secret."""
        if not isinstance(text, str):
            raise KeelsonError(f"The template for {quoted(key)} must be a string. Quote it.")
        texts, references, position, trim = [], [], 0, ""
        while (start := text.find("{{", position)) >= 0:
            found = _REFERENCE.match(text, start)
            if found is None:
                raise KeelsonError(
                    f"The template for {quoted(key)} has an action at character {start + 1} that is not supported. "
                    'Use .NAME.Value, .NAME.SecretPath or (index . "a-name").Value, with no function or pipe.'
                )
            texts.append(text[position:start].lstrip(trim).rstrip(_SPACE if found["before"] else ""))
            references.append((found["plain"] or found["indexed"], found["field"]))
            position, trim = found.end(), _SPACE if found["after"] else ""
        return cls(tuple(part.encode() for part in (*texts, text[position:].lstrip(trim))), tuple(references))

    def parts(self, values: Mapping[str, bytes], paths: Mapping[str, str]) -> list[bytes]:
        """Not joined, so that the result can be measured before it takes memory."""
        parts = [self.texts[0]]
        for (name, field), text in zip(self.references, self.texts[1:]):
            if name not in values:
                raise KeelsonError(f"A template refers to {quoted(name)}, which is not among the values read. Add it.")
            parts += [values[name] if field == "Value" else paths[name].encode(), text]
        return parts
