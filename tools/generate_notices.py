"""Writes docs/notices.md from the table of notices. With --check, it fails if that page is out of date."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

from ansible_collections.keelson.cluster.plugins.module_utils.core.notices import Code

PAGE = Path(__file__).resolve().parent.parent / "docs/notices.md"
INTRODUCTION = """\
# Notices

A schedule tells someone only when it fails. So whatever is wrong now is either mended or fails the run, with its cause
and its fix. A warning is only ever a notice: all is right today, and a person will need to act later. Each ends with
one of these codes.

"""


def page() -> str:
    rows = (f"- `{row.code}`: {row.value}" for row in sorted(Code, key=lambda row: row.code))
    wrapped = (textwrap.fill(row, 125, subsequent_indent="  ", break_on_hyphens=False) for row in rows)
    return INTRODUCTION + "\n".join(wrapped) + "\n"


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/notices.md is out of date. Run `make format`.")
