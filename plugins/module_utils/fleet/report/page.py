"""Shows a run as one page that needs no other file, runs no script and calls nobody."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from ...core.text import counted
from .markup import Markup, folded, table, tag
from .model import ClusterReport, RunReport, Status, StepReport, object_name

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_STYLE = Markup("""
:root { color-scheme: light dark; --line: #8884; --good: #1a7f45; --note: #1f66c7; --warn: #a86500; --bad: #c9302c }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 1.5rem auto; padding: 0 1rem }
h1 { margin: 0; font-size: 1.6rem } h2 { margin: 2rem 0 0; border-bottom: 2px solid var(--line) }
h3 { margin: 1.1rem 0 .3rem; font-size: 1rem; text-transform: capitalize } p { margin: .3rem 0 } a { color: inherit }
table { border-collapse: collapse; width: 100% } td { overflow-wrap: anywhere }
summary { cursor: pointer; margin: .3rem 0 }
.cluster { border: 1px solid var(--line); border-radius: .4rem; margin: .5rem 0; padding: .2rem .8rem }
summary { overflow-wrap: anywhere } b { margin-right: .4rem }
@media (max-width: 40rem) {
  thead, td:empty { display: none } table, tbody, tr, td { display: block }
  tr { border-bottom: 1px solid var(--line); padding: .3rem 0 } tr td { border: 0; padding: 0 }
}
th, td { text-align: left; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid var(--line); vertical-align: top }
th, .quiet { font-weight: normal; opacity: .7 } .text { white-space: pre-wrap; overflow-wrap: anywhere }
.badge { color: #fff; background: var(--tone, #6b7280); border-radius: .3rem; padding: .05rem .45rem; font-size: .8rem;
  font-weight: 600; white-space: nowrap; text-transform: none; vertical-align: .08rem }
.good { --tone: var(--good) } .note { --tone: var(--note) } .warn { --tone: var(--warn) } .bad { --tone: var(--bad) }
.banner { border-left: .3rem solid var(--tone); padding: .3rem .7rem; background: #8881 }
.track { min-width: 14rem; background: #8882 } .track div { height: .7rem; margin-top: .35rem; background: var(--tone) }
""")
_TONES = {
    **dict.fromkeys(("ok", "healthy", "passed", "verified"), "good"),
    **dict.fromkeys(("changed", "created", "updated", "info"), "note"),
    **dict.fromkeys(("deleted", "warning", "degraded", "bypassed", "blocked"), "warn"),
    **dict.fromkeys(("failed", "drifted", "error", "down", "not verified"), "bad"),
}
_TIMELINE_DAYS = 365
_ALWAYS_SHOWN = 4
_OPEN_CLUSTERS = 3  # This counts for each section.
_PLACES_FOR_EACH_CODE = 50
_STEP_ORDER = (Status.FAILED, Status.BLOCKED, Status.DRIFTED, Status.CHANGED, Status.BYPASSED, Status.OK)
_SECTIONS = {"Failed": (Status.FAILED,), "Changed": (Status.DRIFTED, Status.CHANGED), "Nothing to do": (Status.OK,)}
# After one of these no check is made.
_EARLY_CODES = {
    "CONTRACT_INVALID",
    "COLLECTION_FAILED",
    "OBSERVATION_MALFORMED",
    "OBSERVATION_ALTERED",
    "OBSERVATION_INSUFFICIENT",
}


def render_page(run: RunReport, now: datetime, proof_codes: Sequence[str]) -> str:
    title = "Reconcile, dry run" if run.is_dry else "Reconcile"
    sections = {name: [one for one in run.clusters if one.status in wanted] for name, wanted in _SECTIONS.items()}
    counts = ", ".join(f"{name.lower()}: {len(clusters)}" for name, clusters in sections.items())
    body = [
        tag("h1", title),
        tag("p", f"{now:%Y-%m-%d %H:%M} UTC. Clusters {counts}.", " Nothing was changed." * run.is_dry, class_="quiet"),
    ]
    if run.emergency:
        body.append(tag("p", run.emergency_notice, class_="banner warn"))
    for name, clusters in sections.items():
        body += [tag("h2", name)] if clusters else []
        for number, cluster in enumerate(clusters):
            is_open = number < _OPEN_CLUSTERS and cluster.status is not Status.OK
            body.append(_cluster(cluster, run, proof_codes, is_open=is_open))
    head = tag("head", _HEAD, tag("title", title), tag("style", _STYLE))
    return f"<!doctype html>\n{tag('html', head, tag('body', *body), lang='en')}\n"


def _cluster(cluster: ClusterReport, run: RunReport, proof_codes: Sequence[str], *, is_open: bool) -> Markup:
    steps = sorted(cluster.steps, key=lambda step: _STEP_ORDER.index(step.status))
    notable = [step for step in steps if not _is_quiet(step)]
    parts = [part for step in notable for part in _step(step, run, proof_codes)]
    quiet = [part for step in steps if _is_quiet(step) for part in _step(step, run, proof_codes)]
    parts += [folded("The steps that passed", *quiet)] if notable and quiet else quiet
    states = "; ".join(f"{step.name} {'warned' if step.status is Status.OK else step.status.value}" for step in notable)
    summary = tag(
        "span", tag("b", cluster.name), _badge(cluster.status.value), " ", tag("span", states, class_="quiet")
    )
    return folded(summary, *parts, is_open=is_open, class_="cluster")


def _is_quiet(step: StepReport) -> bool:
    return step.status is Status.OK and not step.rows("warnings")


def _badge(word: str) -> Markup:
    return tag("span", word, class_=f"badge {_TONES.get(word, '')}") if word else Markup()


def _step(step: StepReport, run: RunReport, proof_codes: Sequence[str]) -> Iterator[Markup]:
    if step.name == "connection" and step.status is Status.OK:
        return
    parts = [*_findings(step), *_changes(step, run), _tunnels(step), *_timeline(step), *_proofs(step, proof_codes)]
    has_details = all(result.keys() & {"outcomes", "findings", "receipt"} for result in step.results)
    yield _heading(step)
    if step.status is Status.FAILED and not (has_details and any(parts)):
        yield tag("p", step.summary, class_="banner bad text")
    yield from parts
    yield from (tag("p", warning, class_="banner warn text") for warning in step.rows("warnings"))
    if omitted := _omitted(step):
        yield tag("p", f"{omitted} more are not listed.", class_="quiet")


def _omitted(step: StepReport) -> int:
    return sum(count for result in step.results for key, count in result.items() if key.endswith("_omitted"))


def _heading(step: StepReport) -> Markup:
    summary = tag("small", step.headline, class_="quiet", style="text-transform: none")
    return tag("h3", step.name, " ", _badge(step.status.value), " ", summary)


def _changes(step: StepReport, run: RunReport) -> Iterator[Markup]:
    for cause, names in step.causes().items():
        yield tag("p", tag("b", counted(names)), cause, class_="banner bad text")
        yield folded("Which ones", tag("p", ", ".join(names))) if len(names) > 3 else Markup()
    yield table(
        ["Would be" if run.is_dry else "Was", "Object", "Why"],
        ([_badge(row["action"]), object_name(row), "; ".join(row["reasons"])] for row in step.changes()),
    )
    yield table(["Pinned", "To"], ([object_name(row), row["reason"]] for row in step.rows("pinned")))
    yield table(["Not restarted", "Why"], ([object_name(row), row["reason"]] for row in step.rows("not_restarted")))


def _findings(step: StepReport) -> Iterator[Markup]:
    groups: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for row in step.rows("findings"):
        groups.setdefault((row["severity"], row["code"]), []).append(row)
    for (severity, code), rows in groups.items():
        fixes = [tag("p", "Fix: ", fix) for fix in dict.fromkeys(row.get("fix") for row in rows) if fix]
        places = ([object_name(row), _place(row), row["message"]] for row in rows[:_PLACES_FOR_EACH_CODE])
        rest = len(rows) - _PLACES_FOR_EACH_CODE
        more = [tag("p", f"{rest} more are in the audit's own reports.", class_="quiet")] if rest > 0 else []
        summary = tag("span", _badge(severity), " ", tag("b", code), f"{len(rows)} found")
        is_open = severity == "error" and len(rows) <= _ALWAYS_SHOWN
        yield folded(summary, *fixes, table(["Object", "Where", "Finding"], places), *more, is_open=is_open)
    yield table(["Not judged", "Why"], ([object_name(row), row["reason"]] for row in step.rows("not_judged")))


def _place(row: Mapping[str, Any]) -> str:
    return ":".join(str(part) for part in (row["file"], row["line"]) if part)


def _tunnels(step: StepReport) -> Markup:
    tunnels = [*(result["tunnel"] for result in step.results if result.get("tunnel")), *step.rows("tunnels")]
    rows = ([t["name"], _badge(t["status"] or "unknown"), t["id"] or "unknown before a real run"] for t in tunnels)
    return table(["Tunnel", "Health", "Id"], rows)


def _timeline(step: StepReport) -> Iterator[Markup]:
    found = [
        (_certificate_name(result, row), row) for result in step.results for row in result.get("certificates") or ()
    ]
    found.sort(key=lambda entry: (not entry[1]["problems"], entry[1]["days_left"] or 0))
    rows = []
    for name, row in found:
        share = min(100, max(1, 100 * (row["days_left"] or 0) // _TIMELINE_DAYS))
        bar = tag("div", tag("div", style=f"width: {share}%"), class_=f"track {'bad' if row['problems'] else 'good'}")
        left = "" if row["days_left"] is None else f"{row['not_after'][:10]}, {row['days_left']} days"
        rows.append([name, bar, left, "; ".join(row["problems"])])
    head = ["Certificate", "The year ahead", "Expires", "Problems"]
    shown = max(_ALWAYS_SHOWN, sum(bool(row["problems"]) for _name, row in found))
    yield table(head, rows[:shown])
    if rows[shown:]:
        yield tag("details", tag("summary", f"{len(rows) - shown} that expire later"), table(head, rows[shown:]))


def _certificate_name(result: Mapping[str, Any], row: Mapping[str, Any]) -> str:
    if "file" in row:
        return f"{result['host']}: {row['file']}"
    return f"Secret {row['namespace']}/{row['name']}"


def _proofs(step: StepReport, codes: Sequence[str]) -> Iterator[Markup]:
    for result in (result for result in step.results if "receipt" in result):
        receipt, failures = result["receipt"], result["failures"]
        relaxations = ", ".join(receipt.get("relaxations") or ["none"])
        if result["verified"]:
            yield tag("p", _badge("verified"), f" {receipt['application']}. Relaxations: {relaxations}.")
        yield from (tag("p", gap, class_="quiet") for gap in receipt.get("not_covered", ()))
        rows = (
            [_badge("failed"), f["code"], " ".join((f["object"], *f["fields"])), f"{f['message']} {f['fix']}"]
            for f in failures
        )
        yield table(["", "Check", "Object", "What to do"], rows)
        yield from _checks_passed(result, codes)


def _checks_passed(result: Mapping[str, Any], codes: Sequence[str]) -> Iterator[Markup]:
    failed = {failure["code"] for failure in result["failures"]}
    if failed & _EARLY_CODES or result["failures_omitted"]:
        return
    not_made = result["receipt"].get("checks_not_made")
    unmade = f" Not made: {', '.join(not_made)}." if not_made else ""
    clear = [code for code in codes if code not in failed]
    yield tag(
        "details",
        tag("summary", f"{len(clear)} kinds of fault were not found"),
        tag("p", ", ".join(clear), ".", unmade),
    )
