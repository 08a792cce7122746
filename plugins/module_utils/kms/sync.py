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

from ..core.errors import AlteredError, KeelsonError, attempt, or_raise
from ..core.ledger import Ledger
from ..core.names import is_within
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.results import within
from ..core.threads import map_catching_errors
from ..kube.client import KubeClient
from ..kube.resources import SECRETS, Object
from ..kube.revisions import new_revision
from .declare.entries import paths_of
from .declare.sources import Origin, Source
from .deletions.brake import has_consent, plan_deletions
from .deletions.orphans import Orphans, OutcomesBySource
from .deletions.users import find_users
from .read import OurObjects, UnreadPathError, Work, read_targets, read_work
from .restart.batches import Batches
from .restart.records import Records
from .restart.restarts import restart
from .settings import SyncSettings
from .stable import Reads, plan_from_stable_reads
from .status import report_to_resources
from .stores.sessions import Sessions
from .targets.claims import check_claim
from .targets.keys import join_inputs
from .targets.plan import TargetStep, plan_target
from .targets.writing import HalfReplacedError, write_target

_CERTIFICATE_BYTES = 40_000
_PIN_BYTES = 20_000


def sync(client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> Report:
    with closing(Sessions()) as sessions:
        return _Sync(client, sessions, settings, check_mode=check_mode).run()


class _Sync:
    def __init__(self, client: KubeClient, sessions: Sessions, settings: SyncSettings, *, check_mode: bool) -> None:
        self._client = client
        self._sessions = sessions
        self._settings = settings
        self._check_mode = check_mode
        self._records = Records(client, settings, check_mode=check_mode)
        self._ours = OurObjects(client, least_scope=settings.namespace if settings.prune.patterns else None)
        self._now = datetime.now(timezone.utc)
        self._paths_read: set[str] = set()

    def run(self) -> Report:
        work = read_work(self._client, self._settings, check_mode=self._check_mode)
        self._records.read(set(work.sources))
        first_plan = self._plan(work.sources, self._ours)
        self._check_only_path_is_read(work, first_plan)
        steps, half_done = self._apply(first_plan)

        results = [*work.refused, *((work.sources[ref].origin, step.outcome) for ref, step in steps.items())]
        by_origin: dict[Origin | None, list[Outcome]] = defaultdict(list)
        for origin, outcome in results:
            by_origin[origin].append(outcome)
        pruned = self._prune(by_origin, work.resources)
        of_resources = {origin: outcomes for origin, outcomes in by_origin.items() if origin}
        statuses = report_to_resources(self._client, work.resources, of_resources, check_mode=self._check_mode)
        batches = Batches(self._client, self._settings, check_mode=self._check_mode)
        rolled = restart(self._records, batches, work.sources, steps, self._settings)

        outcomes = [outcome for _origin, outcome in results]
        outcomes += [*half_done, *pruned, *statuses, *rolled.outcomes]
        warnings = [*self._client.warnings, *work.warnings, *rolled.warnings]
        warnings += [warning for step in steps.values() for warning in step.warnings]
        values = {**rolled.values, **self._certificates(steps), "pinned": _pins(work.sources)}
        return Report(tuple(outcomes), tuple(warnings), values)

    def _plan(self, sources: Mapping[Ref, Source], ours: OurObjects) -> dict[Ref, TargetStep]:
        targets = read_targets(self._client, ours, sources, check_mode=self._check_mode)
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
        return {ref: _with_place(steps[ref], source) for ref, source in sources.items()}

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
        """Returns the steps as they ended, and the changes that were made to targets which then failed."""
        ledger = Ledger()
        step_behind: dict[Outcome, TargetStep] = {}
        half_done = []

        def one_round(refs: Sequence[Ref]) -> None:
            steps = self._records.prepare(first_plan if ledger.is_first_round else self._plan_again(refs))
            ledger.planned(step.outcome for step in steps.values())
            errors = self._write(steps)
            for ref, step in steps.items():
                step_behind[step.outcome] = step
                ledger.record(step.outcome, errors.get(ref))
            half_done.extend(_half_done(steps, errors))

        ledger.settle(list(first_plan), one_round)
        outcomes = map(ledger.outcome_of, first_plan)
        return {outcome.ref: step_behind.get(outcome, TargetStep(outcome)) for outcome in outcomes}, half_done

    def _plan_again(self, refs: Sequence[Ref]) -> dict[Ref, TargetStep]:
        """Reads the sources again too, since an edit to one of them may be what caused the conflict."""
        sources = read_work(self._client, self._settings, check_mode=False).sources
        withdrawn = KeelsonError("Its source was removed or refused during this run. Run again.")
        declared = {ref: sources[ref] for ref in refs if ref in sources}
        steps = {ref: _failed(ref, withdrawn) for ref in refs}
        return {**steps, **self._plan(declared, OurObjects(self._client))}

    def _prune(self, synced: OutcomesBySource, resources: Mapping[Origin, Object]) -> list[Outcome]:
        if self._settings.only_path is not None:
            return []
        try:
            steps, refusals = self._plan_pruning(synced, resources)
        except KeelsonError as error:
            return [Outcome.failure(Ref(SECRETS.kind, self._settings.namespace, "*"), f"Nothing was pruned. {error}")]
        errors = self._write(steps)
        outcomes = [Outcome.failure(ref, errors[ref]) if ref in errors else step.outcome for ref, step in steps.items()]
        return [*outcomes, *_half_done(steps, errors), *refusals]

    def _plan_pruning(
        self, synced: OutcomesBySource, resources: Mapping[Origin, Object]
    ) -> tuple[dict[Ref, TargetStep], list[Outcome]]:
        settings, finder = self._settings, Orphans(self._client, self._ours, self._settings)
        without_source = finder.without_source(synced, resources) if settings.prune.patterns else ()
        orphans = {orphan.ref: orphan for orphan in (*without_source, *finder.stale_copies())}
        users = attempt(find_users, self._client, [ref for ref in orphans if not has_consent(ref, settings)])
        created = {outcome.ref for some in synced.values() for outcome in some if outcome.action is Action.CREATED}
        return plan_deletions(orphans.values(), users, created, settings)

    def _write(self, steps: Mapping[Ref, TargetStep]) -> dict[Ref, KeelsonError]:
        due = [ref for ref, step in steps.items() if step.body and not self._check_mode]
        results = map_catching_errors(lambda ref: write_target(self._client, steps[ref]), due)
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


def _half_done(steps: Mapping[Ref, TargetStep], errors: Mapping[Ref, KeelsonError]) -> list[Outcome]:
    changes = []
    for ref, error in errors.items():
        if isinstance(error, HalfReplacedError):
            changes.append(Outcome(ref, Action.DELETED, ("in order to be made anew",)))
        elif isinstance(error, AlteredError):
            changes.append(steps[ref].outcome)
    return changes


def _pins(sources: Mapping[Ref, Source]) -> list[dict[str, Any]]:
    return within(_PIN_BYTES, ({**vars(ref), "reason": pin} for ref, source in sources.items() for pin in source.pins))


def _with_place(step: TargetStep, source: Source) -> TargetStep:
    if source.place and step.outcome.action is Action.FAILED:
        return TargetStep(Outcome.failure(source.target, f"{source.place}: {step.outcome.reasons[0]}"))
    return step


def _failed(ref: Ref, error: KeelsonError) -> TargetStep:
    return TargetStep(Outcome.failure(ref, error))
