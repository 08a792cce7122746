"""Builds HTML in which every string is escaped, unless `tag` made it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape


class Markup(str):
    __slots__ = ()


def tag(name: str, *children: object, **attributes: str) -> Markup:
    """Builds an element. A trailing underscore is dropped from an attribute's name, as in `class_`."""
    written = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    content = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{written}>{content}</{name}>")


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """Builds a table, or nothing at all if there are no rows."""
    body = [tag("tr", *(tag("td", cell, title=title) for title, cell in zip(head, row))) for row in rows]
    heading = tag("thead", tag("tr", *(tag("th", title) for title in head)))
    return tag("div", tag("table", heading, tag("tbody", *body)), class_="rows") if body else Markup()


def folded(summary: object, *children: object, is_open: bool = False, **attributes: str) -> Markup:
    return tag("details", tag("summary", summary), *children, **attributes, **({"open": ""} if is_open else {}))
