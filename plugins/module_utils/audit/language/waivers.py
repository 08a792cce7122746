"""Applies waivers, by which someone accepts a finding for a reason and perhaps for a time."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from ..model import wildcards
from ..model.findings import Finding
from .syntax import Part

_NARROWING = ("kind", "namespace", "name", "file", "container")
WAIVER_KEYS = ("code", "reason", "expires", *_NARROWING)


@dataclass(frozen=True, eq=False)
class Waiver:
    origin: Part
    codes: tuple[str, ...]
    fields: Mapping[str, re.Pattern[str]]
    reason: str
    expires: date | None

    @classmethod
    def parse(cls, part: Part) -> Waiver:
        part.allowing(WAIVER_KEYS)
        if not part["reason"].require(str).strip():
            raise part["reason"].error("must say why")
        try:
            expires = date.fromisoformat(part["expires"].require(str)) if "expires" in part else None
        except ValueError:
            raise part["expires"].error("must be a date such as 2027-01-31") from None
        fields = {
            key: wildcards.any_of(texts, are_files=key == "file")
            for key in ("code", *_NARROWING)
            if (texts := part.one_or_more(key))
        }
        return cls(
            part, part.one_or_more("code") or (part["code"].require(str),), fields, part["reason"].require(str), expires
        )

    def covers(self, finding: Finding) -> bool:
        """Tests a finding. A wildcard waives only what rules find in objects: unreadable input has to be named."""
        is_named = bool(finding.kind) or finding.code in self.codes
        forms = (finding, finding._replace(file=finding.rendered_from)) if finding.rendered_from else (finding,)
        return is_named and any(
            all(pattern.fullmatch(getattr(form, key)) for key, pattern in self.fields.items()) for form in forms
        )

    def complaint(self, *, is_expired: bool) -> Finding:
        code, problem, fix = "WAIVER_UNUSED", "matches no finding", "Remove it, or correct it."
        if is_expired:
            code, problem, fix = "WAIVER_EXPIRED", f"expired on {self.expires}", "Fix what it waived, or renew it."
        return self.origin.finding(code, "warning", f"The waiver of {', '.join(self.codes)} {problem}.", fix)


def waive(findings: Sequence[Finding], waivers: Sequence[Waiver], today: date) -> list[Finding]:
    """Returns the findings with their waivers' reasons, and one more for each waiver that is expired or unused."""
    live = [waiver for waiver in waivers if today <= (waiver.expires or date.max)]
    by_code = cache(lambda code: [waiver for waiver in live if waiver.fields["code"].fullmatch(code)])
    used: set[Waiver] = set()
    result = []
    for finding in findings:
        covering = [waiver for waiver in by_code(finding.code) if waiver.covers(finding)]
        used.update(covering)
        result.append(finding._replace(waiver=covering[0].reason) if covering else finding)
    return result + [waiver.complaint(is_expired=waiver not in live) for waiver in waivers if waiver not in used]
