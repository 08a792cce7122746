"""Shows the verdicts on many Applications as a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.results import within
from ..core.text import listed, printable
from .model import Failure
from .verify.codes import CODES, failure_row

_ROW_BYTES = 300_000
_MAX_FAILURES = 100  # This counts for each Application.
_MAX_LINES = 500


@dataclass(frozen=True)
class Row:
    application: str
    verdict: str
    revisions: Sequence[str] = ()  # The verdict is about these commits or versions, one for each source.
    objects: int = 0
    failures: Sequence[Failure] = ()
    notes: Sequence[str] = ()


def table_values(rows: Sequence[Row]) -> dict[str, Any]:
    return {"applications": within(_ROW_BYTES, map(_as_result, rows)), "lines": table_lines(rows)}


def table_lines(rows: Sequence[Row]) -> list[str]:
    """Returns a line for each Application, then the details of each, then each fix once."""
    width = max(len("APPLICATION"), *(len(row.application) for row in rows))
    lines = [f"{'APPLICATION':{width}}  VERDICT     OBJECTS  AFFECTED  COMMIT"]
    for row in rows:
        affected = len({failure.object for failure in row.failures})
        commits = ",".join(revision[:12] for revision in row.revisions) or "-"
        lines.append(f"{row.application:{width}}  {row.verdict:10}  {row.objects:7}  {affected:8}  {commits}")
    codes = sorted({failure.code for row in rows for failure in row.failures})
    return [
        printable(line) for line in (*lines, *_details(rows), *(f"{code}: {' '.join(CODES[code])}" for code in codes))
    ]


def _details(rows: Sequence[Row]) -> list[str]:
    details = [f"{row.application}: {text}" for row in rows for text in (*map(_detail, row.failures), *row.notes)]
    if len(details) > _MAX_LINES:
        details[_MAX_LINES:] = [f"{len(details) - _MAX_LINES} more lines were left out. Run it for one Application."]
    return details


def _detail(failure: Failure) -> str:
    return " ".join(filter(None, (failure.code, failure.object, listed(failure.fields), failure.detail)))


def _as_result(row: Row) -> dict[str, Any]:
    return {
        "application": row.application,
        "verdict": row.verdict,
        "revisions": list(row.revisions),
        "objects": row.objects,
        "failures": list(map(failure_row, row.failures[:_MAX_FAILURES])),
        "notes": list(row.notes),
    }
