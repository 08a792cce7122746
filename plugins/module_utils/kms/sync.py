"""Runs the sync: read the Secrets, then the store, plan, and write on the versions that were read.

That order is what makes overlapping runs safe. A run that holds an old value also holds an old version of the Secret,
so its write conflicts, and it reads both again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import datetime, timezone
from typing import Any

from ..core.errors import ConflictError, KeelsonError, or_raise
from ..core.ledger import Ledger
from ..core.names import is_within
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.results import within
from ..core.threads import map_catching_errors
from ..kube.client import KubeClient
from ..kube.resources import SECRETS, Object, Resource
from ..kube.revisions import new_revision
from ..kube.steps import write
from .declare.entries import paths_of
from .declare.sources import TARGETS, Origin, Source
from .prune import OutcomesBySource, plan_pruning, warn_of_stale_copies
from .read import UnreadPathError, Work, read_targets, read_work
from .restart.restarts import Restarts
from .settings import SyncSettings
from .stable import Reads, plan_from_stable_reads
from .status import report_to_resources
from .stores.sessions import Sessions
from .targets.claims import check_claim
from .targets.keys import join_inputs
from .targets.plan import TargetStep, plan_target

_CERTIFICATE_BYTES = 40_000
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "managedFields")


class HalfReplacedError(KeelsonError):
    """The old object is gone, and the new one is not there."""


def sync(client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> Report:
    with closing(Sessions()) as sessions:
        return _Sync(client, sessions, settings, check_mode=check_mode).run()


class _Sync:
    def __init__(self, client: KubeClient, sessions: Sessions, settings: SyncSettings, *, check_mode: bool) -> None:
        self._client = client
        self._sessions = sessions
        self._settings = settings
        self._check_mode = check_mode
        self._restarts = Restarts(client, settings, check_mode=check_mode)
        self._now = datetime.now(timezone.utc)
        self._paths_read: set[str] = set()

    def run(self) -> Report:
        work = read_work(self._client, self._settings, check_mode=self._check_mode)
        self._restarts.read(set(work.sources))
        first_plan = self._plan(work.sources)
        self._check_only_path_is_read(work, first_plan)
        steps, deletions = self._apply(first_plan)

        results = [*work.refused, *((work.sources[ref].origin, step.outcome) for ref, step in steps.items())]
        by_origin: dict[Origin | None, list[Outcome]] = defaultdict(list)
        for origin, outcome in results:
            by_origin[origin].append(outcome)
        pruned = self._prune(by_origin, work.resources)
        of_resources = {origin: outcomes for origin, outcomes in by_origin.items() if origin}
        statuses = report_to_resources(self._client, work.resources, of_resources, check_mode=self._check_mode)
        rolled = self._restarts.finish(steps)

        outcomes = [outcome for _origin, outcome in results]
        outcomes += [*deletions, *pruned.outcomes, *statuses, *rolled.outcomes]
        warnings = [*self._client.warnings, *work.warnings, *rolled.warnings, *pruned.warnings]
        warnings += [warning for step in steps.values() for warning in step.warnings]
        return Report(tuple(outcomes), tuple(warnings), {**rolled.values, **self._certificates(steps)})

    def _plan(self, sources: Mapping[Ref, Source]) -> dict[Ref, TargetStep]:
        targets = read_targets(self._client, sources, check_mode=self._check_mode)
        refused = {}
        for ref, source in sources.items():  # This comes first, so that no value is read for a refused target.
            try:
                check_claim(source, or_raise(targets[ref]), self._settings)
            except KeelsonError as error:
                refused[ref] = _failed(ref, error)

        def plan(source: Source, reads: Reads) -> TargetStep:
            try:
                fetched = join_inputs(source.inputs, [or_raise(reads[scope]) for scope in source.scopes])
                self._paths_read.update(fetched.paths.values())
                found = or_raise(targets[source.target])
                return plan_target(source, found, fetched, self._settings, new_revision(), self._now)
            except KeelsonError as error:
                return _failed(source.target, error)

        claimed = {ref: source for ref, source in sources.items() if ref not in refused}
        steps = {**refused, **plan_from_stable_reads(self._sessions, claimed, plan)}
        return {ref: steps[ref] for ref in sources}

    def _check_only_path_is_read(self, work: Work, steps: Mapping[Ref, TargetStep]) -> None:
        """A recursive source is selected by any path below it, so only the store shows that one is misspelt."""
        top = self._settings.only_path
        if top is None or not steps:
            return
        if work.refused or any(step.outcome.action is Action.FAILED for step in steps.values()):
            return  # The source that failed may be the one that reads the path.
        named = {one.scope.path for source in work.sources.values() for one in source.inputs}
        named.update(path for entry in self._settings.inline for path in paths_of(entry))  # A deletion has no input.
        if not any(is_within(path, top) for path in named | self._paths_read):
            raise UnreadPathError(top)

    def _apply(self, first_plan: Mapping[Ref, TargetStep]) -> tuple[dict[Ref, TargetStep], list[Outcome]]:
        """Returns the steps as they ended, and the deletions of replacements that got no further."""
        ledger = Ledger()
        step_behind: dict[Outcome, TargetStep] = {}
        deletions = []

        def one_round(refs: Sequence[Ref]) -> None:
            steps = first_plan if ledger.is_first_round else self._plan_again(refs)
            ledger.planned(step.outcome for step in steps.values())
            errors = self._restarts.prepare(steps)
            errors.update(self._write({ref: step for ref, step in steps.items() if ref not in errors}))
            for ref, step in steps.items():
                step_behind[step.outcome] = step
                ledger.record(step.outcome, errors.get(ref))
                if isinstance(errors.get(ref), HalfReplacedError):
                    deletions.append(Outcome(ref, Action.DELETED, ("in order to be made anew",)))

        ledger.settle(list(first_plan), one_round)
        outcomes = map(ledger.outcome_of, first_plan)
        return {outcome.ref: step_behind.get(outcome, TargetStep(outcome)) for outcome in outcomes}, deletions

    def _plan_again(self, refs: Sequence[Ref]) -> dict[Ref, TargetStep]:
        """Reads the sources again too, since an edit to one of them may be what caused the conflict."""
        sources = read_work(self._client, self._settings, check_mode=False).sources
        withdrawn = KeelsonError("Its source was removed or refused during this run. Run again.")
        steps = {ref: _failed(ref, withdrawn) for ref in refs}
        return {**steps, **self._plan({ref: sources[ref] for ref in refs if ref in sources})}

    def _prune(self, synced: OutcomesBySource, resources: Mapping[Origin, Object]) -> Report:
        settings = self._settings
        if settings.only_path is not None:
            return Report()
        try:
            steps = plan_pruning(self._client, settings, synced, resources) if settings.prune.patterns else {}
        except KeelsonError as error:
            return Report(
                (Outcome.failure(Ref(SECRETS.kind, settings.namespace, "*"), f"Nothing was pruned. {error}"),)
            )
        errors = self._write(steps)
        outcomes = [Outcome.failure(ref, errors[ref]) if ref in errors else step.outcome for ref, step in steps.items()]
        warnings = [warning for step in steps.values() for warning in step.warnings]
        return Report(tuple(outcomes), (*warnings, *warn_of_stale_copies(self._client, settings, steps.keys())))

    def _write(self, steps: Mapping[Ref, TargetStep]) -> dict[Ref, KeelsonError]:
        def write_one(ref: Ref) -> None:
            step = steps[ref]
            if step.replaces and step.live and step.body:
                _replace(self._client, TARGETS[ref.kind], step.live, step.body)
            else:
                write(self._client, TARGETS[ref.kind], step)

        results = map_catching_errors(
            write_one, [ref for ref, step in steps.items() if step.body and not self._check_mode]
        )
        return {ref: error for ref, error in results.items() if error}

    def _certificates(self, steps: Mapping[Ref, TargetStep]) -> dict[str, Any]:
        """Returns the result's list of TLS Secrets, with those that have a problem or expire soonest first."""
        rows: list[dict[str, Any]] = []
        for ref, step in steps.items():
            if step.certificate:
                not_after = step.certificate.not_after
                rows.append(
                    {
                        "namespace": ref.namespace,
                        "name": ref.name,
                        "not_after": not_after and f"{not_after:%Y-%m-%dT%H:%M:%SZ}",
                        "days_left": not_after and (not_after - self._now).days,
                        "problems": list(step.certificate.problems),
                    }
                )
        rows.sort(key=lambda row: (not row["problems"], row["not_after"] or ""))
        shown = within(_CERTIFICATE_BYTES, rows)
        return {"certificates": shown, "certificates_omitted": len(rows) - len(shown)}


def _replace(client: KubeClient, resource: Resource, live: Object, body: Object) -> None:
    new = {**body, "metadata": {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER}}
    client.rehearse_create(resource, new)
    client.delete(resource, live)
    try:
        client.create(resource, new)
    except ConflictError:
        raise
    except KeelsonError as error:
        raise HalfReplacedError(f"It was deleted, but not made anew. {error} The next run makes it.") from None


def _failed(ref: Ref, error: KeelsonError) -> TargetStep:
    return TargetStep(Outcome.failure(ref, error))
