"""Answers "is this safe to adopt?" for one Application or for many, and can prepare the proofs of those that are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..core.document import at
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..core.text import listed, quoted
from ..kube.resources import Object
from .baseline import take_baseline
from .contract import Contract, parse_contract
from .draft import draft_contract, relaxed, save_draft
from .model import NOT_UNDERSTOOD, Failure
from .observe.argocd import APPLICATIONS, read_application, revisions_in
from .observe.clusters import Clusters, connected
from .observe.destinations import OWN_URL, Destinations, destination_of
from .observe.reader import Reader
from .observe.rehearsal import rehearse
from .observe.requests import answer_request
from .observe.settings import ArgoSettings, read_settings
from .options import Connections, ProofOptions, SurveyOptions
from .storage import BASELINE_FILE, CONTRACT_FILE, load_document
from .table import Row, table_values


def survey(options: SurveyOptions, connections: Connections, environ: Mapping[str, str], *, check_mode: bool) -> Answer:
    if connections.argocd and not (options.destination or options.application):
        raise KeelsonError("Argo CD runs on another cluster. Set `destination` to its name or URL for this one.")
    with connected(connections, environ) as clusters:
        settings = read_settings(clusters.argocd, options.draft.argocd_namespace, options.draft.controller_workload)
        destinations = Destinations(clusters.argocd, options.draft.argocd_namespace)
        judge = _Judge(options, clusters, settings, destinations, check_mode, written=[])
        rows = list(map(judge.row_of, _applications(clusters, options)))
    verdicts = {row.verdict for row in rows} - {"elsewhere", "excluded"}
    values = {"safe": verdicts == {"safe"}, **table_values(rows)}
    headline = "Not every Application is safe to adopt."
    if not verdicts:
        headline = "No Application is for this cluster, so nothing was rehearsed. Check `destination` and `exclude`."
        values["lines"].append(headline)
    failure = "\n".join([headline, *values["lines"]]) if options.fail_unsafe and not values["safe"] else None
    return Answer(values, clusters.warnings, failure, changed=bool(judge.written))


def _applications(clusters: Clusters, options: SurveyOptions) -> list[Object]:
    namespace = options.draft.application_namespace
    if options.application:
        return [read_application(clusters.argocd, namespace, options.application)]
    applications = clusters.argocd.list_all(APPLICATIONS, namespace)
    if strangers := options.health_urls.keys() - {application["metadata"]["name"] for application in applications}:
        raise KeelsonError(f"`health_urls` has {listed(map(quoted, strangers))}, which is no Application. Correct it.")
    if options.destination_namespace:
        applications = [
            app for app in applications if at(app, "spec.destination.namespace") == options.destination_namespace
        ]
    if not applications:
        raise KeelsonError(f"Namespace {namespace} has no such Application. Check the namespaces and the cluster.")
    return applications


@dataclass(frozen=True)
class _Judge:
    options: SurveyOptions
    clusters: Clusters
    settings: ArgoSettings
    destinations: Destinations
    check_mode: bool
    written: list[Path]

    def row_of(self, application: Object) -> Row:
        name, destination = application["metadata"]["name"], destination_of(application)
        if name in self.options.exclude:
            return Row(name, "excluded")
        is_here = self._is_here(destination)
        if is_here is False:
            note = f"It deploys to {quoted(destination)}. Connect to that cluster, and set `destination`."
            return Row(name, "elsewhere", notes=[note])
        try:
            contract, row = self._rehearse(application)
            if is_here is None:
                return _for_unknown_cluster(row, destination)
            if row.verdict == "safe" and self.options.draft.dest:
                return self._prepare_proof(contract, row, self.options.draft.dest / name)
        except KeelsonError as error:
            compared = list(filter(None, revisions_in(at(application, "status.sync"))))
            return Row(name, "unknown", compared, notes=[str(error)])
        return row

    def _is_here(self, destination: str) -> bool | None:
        if self.clusters.argocd is not self.clusters.workload and not self.options.destination:
            return True  # The user has named one Application, and connected to its cluster.
        return self.destinations.are_same(destination, self.options.destination or OWN_URL)

    def _rehearse(self, application: Object) -> tuple[Contract, Row]:
        name, options = application["metadata"]["name"], self.options.draft
        # Where no contract is saved, its demand for a known version stands in nobody's way.
        allow = options.allow if options.dest else [*options.allow, "unknown_version"]
        options = replace(options, allow=allow, health_url=self.options.health_urls.get(name))
        draft = draft_contract(application, self.settings, options, self.clusters)
        reader = Reader(self.clusters, draft.contract, self.settings.tracking, b"")
        rehearsal = rehearse(reader, self.settings, application, draft.manifests)
        verdict, failures = _verdict(rehearsal.failures), rehearsal.failures
        row = Row(name, verdict, draft.contract.revisions, len(rehearsal.objects), failures, rehearsal.notices)
        return draft.contract, row

    def _prepare_proof(self, contract: Contract, row: Row, folder: Path) -> Row:
        """Saves the contract and takes the baseline, just as the two single commands do."""
        if save_draft(contract, folder / CONTRACT_FILE, check_mode=self.check_mode):
            self.written.append(folder / CONTRACT_FILE)
        else:
            contract = parse_contract(load_document(folder / CONTRACT_FILE))
        options = ProofOptions(signing_key=self.options.signing_key, clones=self.options.draft.clones)
        read_cluster = partial(answer_request, clusters=self.clusters)
        taken = take_baseline(contract, folder / BASELINE_FILE, options, read_cluster, check_mode=self.check_mode)
        if taken.is_new:
            self.written.append(folder / BASELINE_FILE)
        failures = taken.failures or []
        return replace(row, verdict=_verdict(failures), failures=failures, notes=[*taken.notices, *relaxed(contract)])


def _verdict(failures: list[Failure]) -> str:
    if any(failure.code == NOT_UNDERSTOOD for failure in failures):
        return "unknown"
    return "unsafe" if failures else "safe"


def _for_unknown_cluster(row: Row, destination: str) -> Row:
    """Changes to objects that exist here are worth showing. That none would change says nothing of another cluster."""
    note = (
        f"It deploys to {quoted(destination)}, which may be this cluster. Set `destination` to this cluster's name in "
        "Argo CD, or let the account list Argo CD's cluster Secrets."
    )
    if any(failure.code in ("WOULD_CHANGE", "WOULD_ROLL_OUT") for failure in row.failures):
        return replace(row, notes=[note])
    return Row(row.application, "unknown", row.revisions, notes=[note])
