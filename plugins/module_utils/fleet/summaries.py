"""Words the results of each step that passed, in one line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]


def connection(results: Sequence[Result]) -> str:
    return f"kube-system is {results[0]['uid']}" if "uid" in results[0] else changes(results)


def audit(results: Sequence[Result]) -> str:
    return str(results[0]["lines"][0])


def certificates(results: Sequence[Result]) -> str:
    days = [row["days_left"] for result in results for row in result["certificates"]]
    return f"{len(days)} certificates, and the first expires in {min(days)} days"


def adoption(results: Sequence[Result]) -> str:
    return ", ".join(map(_verdict, results))


def changes(results: Sequence[Result]) -> str:
    counts: Counter[str] = Counter()
    for result in results:
        counts += Counter(result.get("summary"))
    counted = ", ".join(f"{count} {action}" for action, count in counts.items())
    return (counted or "nothing to do") + _first_expiry(results)


def _verdict(result: Result) -> str:
    if "applications" in result:
        return ", ".join(f"{row['application']} is {row['verdict']}" for row in result["applications"])
    if result.get("verified"):
        receipt = result["receipt"]
        return " ".join(
            [f"{receipt['application']} is verified", *(f"({gap})" for gap in receipt.get("not_covered", ()))]
        )
    return "not verified" if "receipt" in result else "baseline kept"


def _first_expiry(results: Sequence[Result]) -> str:
    rows = [row for result in results for row in result.get("certificates") or () if row["days_left"] is not None]
    if not rows:
        return ""
    first = min(rows, key=lambda row: row["days_left"])
    when = "has expired" if first["days_left"] < 0 else f"expires first, in {first['days_left']} days"
    return f"; the certificate of {first['namespace']}/{first['name']} {when}"
