"""Decides a job's next rounds of calls, from what the hosts have answered so far."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...core.errors import KeelsonError
from ...core.notices import Notice
from ...core.text import listed
from ..authority.lock import check_free
from ..config.settings import parse_settings
from ..model.calls import Call, Round, Step, in_order
from ..model.layout import HostGroup
from ..model.stored import Lease
from ..planning.clusters import Host, Member
from ..planning.phases import Phase, phases_of
from ..planning.plan import PlanOptions, plan
from .journal import Journal, Roster

JOBS_WITH_PHASES = ("bootstrap", "renew", "rotate")
_FIRST_STEPS = {
    "bootstrap": (Step.INSPECT,),
    "renew": (Step.LOCK, Step.INSPECT),
    "rotate": (Step.LOCK, Step.INSPECT),
    "backup": (Step.BACK_UP,),
    "restore": (Step.RESTORE,),
    "join": (Step.JOIN,),
    "signer": (Step.PREPARE_SIGNER,),
}


@dataclass(frozen=True)
class Scheduled:
    """A round whose calls wait in the journal."""

    number: int
    title: str
    hosts: frozenset[str]


@dataclass(frozen=True)
class Leg:
    """The rounds that can be made before the next plan. Those of the last leg end with each host's finish."""

    rounds: tuple[Scheduled, ...]
    warnings: tuple[Notice, ...]
    is_last: bool


@dataclass
class _Progress:
    phases: list[Phase] | None = None  # These are yet to be planned. Which they are shows with the first inspection.
    rounds: int = 0
    last_round_of: dict[str, int] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)  # A refused host gets no call but its finish.


def begin(
    journal: Journal, job: str, groups: Mapping[str, Sequence[str]], hosts: Mapping[str, Mapping[str, str]]
) -> None:
    """Starts a job. `hosts` holds each host of the PKI's groups, with its `cluster` and its `address`."""
    in_group = {group: set(groups.get(group.value, ())) for group in HostGroup}
    members = {}
    for name, variables in hosts.items():
        members[name] = Member(
            name, variables["cluster"], tuple(group for group in HostGroup if name in in_group[group])
        )
    addresses = {name: hosts[name]["address"] for name in members if members[name].is_server and hosts[name]["address"]}
    journal.clear()
    journal.put(Roster(job, members, addresses), "roster")
    journal.put(_Progress(), "progress")


class Conductor:
    """Plans for the hosts that are still in the play."""

    def __init__(self, journal: Journal, live_hosts: Collection[str], lease: Lease, *, is_dry: bool) -> None:
        self._journal = journal
        self._roster: Roster = journal.get("roster")
        self._progress: _Progress = journal.get("progress")
        self._live = live_hosts
        self._lease = lease
        self._is_dry = is_dry
        self._authorities = {
            member.cluster: name for name, member in self._roster.members.items() if member.is_authority
        }

    def next_leg(self) -> Leg:
        rounds, warnings = self._next_phase() if self._progress.rounds else (self._first_rounds(), ())
        if self._roster.job not in JOBS_WITH_PHASES:
            self._progress.phases = []
        is_last = self._progress.phases == []
        scheduled = [self._schedule(title, calls) for title, calls in rounds]
        if is_last:
            finishes = {host: Call(Step.FINISH, self._progress.refusals.get(host)) for host in self._live}
            scheduled.append(self._schedule(Step.FINISH.value, finishes))
        self._journal.put(self._progress, "progress")
        return Leg(tuple(scheduled), warnings, is_last)

    def _first_rounds(self) -> list[tuple[str, Round]]:
        members = self._roster.members
        for host in set(self._live) - members.keys():
            self._progress.refusals[host] = f"It is in none of the groups {listed(HostGroup)}."
        rounds = []
        for step in _FIRST_STEPS[self._roster.job]:
            hosts = [host for host in self._live if host in members]
            if step is Step.LOCK:
                hosts = [host for host in hosts if members[host].is_authority and not self._is_dry]
            if hosts or step is not Step.LOCK:
                rounds.append((step.value, dict.fromkeys(hosts, Call(step))))
        return rounds

    def _next_phase(self) -> tuple[list[tuple[str, Round]], tuple[Notice, ...]]:
        """Plans one phase after another, until one has calls or none is left."""
        progress = self._progress
        members = [self._as_inspected(member) for member in self._roster.members.values()]
        if progress.phases is None:
            progress.phases = self._phases([member for member in members if isinstance(member, Host)])
        rounds: list[tuple[str, Round]] = []
        warnings: tuple[Notice, ...] = ()
        while progress.phases and not rounds:
            phase = progress.phases.pop(0)
            planned = plan(self._without_refused(members), PlanOptions(phase, self._is_dry, self._roster.addresses))
            progress.refusals |= planned.problems | planned.refusals
            rounds = [(f"{phase.name}: {title}", calls) for title, calls in in_order(planned.schedule)]
            warnings += planned.warnings
        return rounds, warnings

    def _phases(self, hosts: Sequence[Host]) -> list[Phase]:
        try:
            return phases_of(self._roster.job, [host.settings.options for host in hosts])
        except KeelsonError as error:
            self._progress.refusals |= dict.fromkeys(self._live, str(error))
            return []

    def _without_refused(self, members: Sequence[Member]) -> list[Member]:
        """Takes each refused host for one that the run does not reach. A refused authority ends its cluster's run."""
        refusals = self._progress.refusals
        remaining = []
        for member in members:
            is_refused = member.name in refusals or self._authorities.get(member.cluster) in refusals
            remaining.append(Member(member.name, member.cluster, member.groups) if is_refused else member)
        return remaining

    def _as_inspected(self, member: Member) -> Member:
        if member.name not in self._live or member.name in self._progress.refusals:
            return member
        try:
            return self._host(member)
        except KeelsonError as error:
            self._progress.refusals[member.name] = str(error)
            return member

    def _host(self, member: Member) -> Host:
        record = self._journal.record_of(member.name)
        authority = self._authorities.get(member.cluster, member.name)
        if authority not in self._live and authority in self._progress.last_round_of:
            raise KeelsonError(f"Left as it is, since its authority {authority} did not finish.")
        if record.inspection is None or record.failure:
            raise KeelsonError(record.failure or "It was not inspected. Run the role with the linear strategy.")
        if not self._is_dry:
            check_free(record.inspection.lease, self._lease)
        return Host(
            name=member.name,
            cluster=str(record.variables["cluster"] or ""),
            groups=member.groups,
            settings=parse_settings(record.variables),
            found=record.inspection,
            clock_offset=record.clock_offset,
            seconds_since=max(0, int(time.time() - record.inspected_at)),
            dependants=record.dependants,
            searched=record.searched,
            was_down=record.was_down,
        )

    def _schedule(self, title: str, calls: Round) -> Scheduled:
        """Leaves each call in the journal, with the round that each host before it must have finished."""
        progress = self._progress
        progress.rounds += 1
        for host, call in calls.items():
            earlier: tuple[str, ...] = ()
            if call.step is not Step.FINISH:
                earlier = (host, self._authorities.get(self._roster.members[host].cluster, host), *call.after)
            needs = {name: progress.last_round_of[name] for name in earlier if name in progress.last_round_of}
            self._journal.put((call, needs), "call", progress.rounds, host)
        progress.last_round_of |= dict.fromkeys(calls, progress.rounds)
        return Scheduled(progress.rounds, title[0].upper() + title[1:], frozenset(calls))
