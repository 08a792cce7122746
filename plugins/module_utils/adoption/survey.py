"""Answers "is this safe to adopt?" for one Application or for many, with no contract and no file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from ..core.document import at
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..core.results import within
from ..core.text import listed, printable, quoted
from ..kube.client import KubeClient
from ..kube.resources import Object
from .contract import parse_contract
from .draft import draft_contract
from .model import Failure
from .observe.argocd import APPLICATIONS, read_application
from .observe.cluster import both_clusters
from .observe.reader import reader_for
from .observe.rehearsal import rehearse
from .observe.settings import ArgoSettings, read_settings
from .options import Connections, SurveyOptions
from .verify.codes import CODES, failure_row

_IN_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")
# A rehearsal judges neither time nor health, so its contract demands neither.
_LENIENT = ["no_health_url", "no_ready_checks", "unknown_version"]
_ROW_BYTES = 400_000
_MAX_LINES = 500


@dataclass(frozen=True)
class Row:
    application: str
    verdict: str  # This is safe, unsafe, unknown or elsewhere.
    objects: int = 0
    failures: Sequence[Failure] = ()
    notes: Sequence[str] = ()


def survey(options: SurveyOptions, connections: Connections, environ: Mapping[str, str]) -> Answer:
    with both_clusters(connections, environ) as (workload, argocd):
        settings = read_settings(argocd, options.draft.argocd_namespace, options.draft.controller_workload)
        destinations = _destinations(options, is_one_cluster=workload is argocd)
        rows = [
            _judge(application, settings, options, workload, destinations)
            for application in _applications(argocd, options)
        ]
    lines = _table(rows)
    passed = any(row.verdict == "safe" for row in rows) and all(row.verdict in ("safe", "elsewhere") for row in rows)
    values = {"safe": passed, "applications": within(_ROW_BYTES, map(_as_result, rows)), "lines": lines}
    message = "\n".join(["Not every Application is safe to adopt.", *lines])
    failure = message if options.fail_unsafe and not passed else None
    return Answer(values, (*workload.warnings, *argocd.warnings), failure)


def _applications(argocd: KubeClient, options: SurveyOptions) -> list[Object]:
    namespace = options.draft.application_namespace
    if options.application:
        return [read_application(argocd, namespace, options.application)]
    wanted = options.destination_namespace
    found = [
        one
        for one in argocd.list_all(APPLICATIONS, namespace)
        if wanted in (None, at(one, "spec.destination.namespace"))
    ]
    if not found:
        raise KeelsonError(f"Namespace {namespace} has no such Application. Check the namespaces and the cluster.")
    return found


def _destinations(options: SurveyOptions, *, is_one_cluster: bool) -> Sequence[str] | None:
    """Returns the names under which Applications know the connected cluster, or None if the user vouches for it."""
    if options.destination:
        return [options.destination]
    if is_one_cluster:
        return _IN_CLUSTER
    if not options.application:
        raise KeelsonError("Argo CD runs on another cluster. Set `destination` to its name or URL for this one.")
    return None


def _judge(
    application: Object,
    settings: ArgoSettings,
    options: SurveyOptions,
    workload: KubeClient,
    destinations: Sequence[str] | None,
) -> Row:
    name = application["metadata"]["name"]
    destination = at(application, "spec.destination.server") or at(application, "spec.destination.name")
    if destinations is not None and destination not in destinations:
        note = f"It deploys to {quoted(destination)}. Connect to that cluster, and set `destination`."
        return Row(name, "elsewhere", notes=[note])
    try:
        document, rendered = draft_contract(application, settings, replace(options.draft, allow=_LENIENT), workload)
        with reader_for(workload, parse_contract(document), settings.tracking, b"") as reader:
            rehearsal = rehearse(reader, settings, application, rendered)
    except KeelsonError as error:
        return Row(name, "unknown", notes=[str(error)])
    return Row(
        name, "unsafe" if rehearsal.failures else "safe", len(rehearsal.objects), rehearsal.failures, rehearsal.notes
    )


def _as_result(row: Row) -> Object:
    return {**asdict(replace(row, failures=())), "failures": [failure_row(failure) for failure in row.failures[:100]]}


def _table(rows: Sequence[Row]) -> list[str]:
    """Returns a line for each Application, then the details of each, then each fix once."""
    width = max(len("APPLICATION"), *(len(row.application) for row in rows))
    lines = [f"{'APPLICATION':{width}}  VERDICT    OBJECTS  AFFECTED"]
    details = []
    for row in rows:
        affected = len({failure.object for failure in row.failures})
        lines.append(f"{row.application:{width}}  {row.verdict:9}  {row.objects:7}  {affected:8}")
        for failure in row.failures:
            words = (failure.code, failure.object, listed(failure.fields), failure.detail)
            details.append(f"{row.application}: {' '.join(filter(None, words))}")
        details += [f"{row.application}: {note}" for note in row.notes]
    if len(details) > _MAX_LINES:
        details[_MAX_LINES:] = [f"{len(details) - _MAX_LINES} more lines were left out. Rehearse one Application."]
    codes = sorted({failure.code for row in rows for failure in row.failures})
    return [printable(line) for line in (*lines, *details, *(f"{code}: {' '.join(CODES[code])}" for code in codes))]
