"""Runs a host's pending restarts without costing the cluster its quorum, and sees that they worked."""

from __future__ import annotations

import time
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import locked
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.text import listed
from ...core.waiting import wait_until
from ..host.state_files import StateFiles
from ..host.undo import Undo
from ..model.layout import APISERVER, COMPONENTS, ETCD, KUBELET
from ..model.plans import HostPlan
from ..model.restarts import RestartPlan
from .commands import is_static_pod, restart
from .health import Health

_RELOAD_SECONDS = 10
_SERVERS = (ETCD, APISERVER)


class HostRestarts:
    """The turn of one host. The folder records what is pending, so a later run finishes what this one cannot."""

    def __init__(self, restart_plan: RestartPlan) -> None:
        self._plan = restart_plan
        self._health = Health(restart_plan)
        self._state_files = StateFiles(restart_plan.folder_spec)
        self._undo = Undo(restart_plan.folder_spec)

    def before_change(self, host_plan: HostPlan) -> None:
        """Notes which servers are healthy, and keeps the files that are about to change."""
        with self._one_turn_at_a_time():
            self._undo.keep(host_plan, self._health.healthy())

    def run(self) -> Report:
        """Runs the restarts, and takes the change back if a server that was healthy before it is not so now."""
        with self._one_turn_at_a_time():
            outcomes = self._restart_all()
            has_failed = any(outcome.action is Action.FAILED for outcome in outcomes)
            if broken := self._still_broken(_RELOAD_SECONDS if has_failed else self._plan.timeout):
                outcomes.insert(0, self._take_back(broken, tried={outcome.ref.name for outcome in outcomes}))
            else:
                self._undo.discard()
            return Report(tuple(outcomes))

    def _one_turn_at_a_time(self) -> AbstractContextManager[None]:
        return self._state_files.one_turn_at_a_time(self._plan.timeout * len(COMPONENTS))

    def _restart_all(self) -> list[Outcome]:
        """Stops at the first failure. That restart and those after it stay pending."""
        reasons = self._due()
        # Health is sampled before the first restart, which can make the next server falter for a moment.
        for name in reasons:
            if name in self._undo.healthy or (name in self._plan.probes and self._health.is_healthy(name)):
                self._note_pending(name, must_recover=True)
        outcomes = []
        for name in self._in_order(reasons):
            ref = Ref("Action", self._plan.host, name)
            try:
                if not self._plan.is_turned_off(name):
                    self._await_peers(name)
                    self._restart(name)
                    outcomes.append(Outcome(ref, Action.UPDATED, (reasons[name],)))
                    self._await_recovery(name)
                self._strike_off(name)
            except KeelsonError as error:
                outcomes.append(Outcome.failure(ref, f"{error} It stays pending, unless its files were put back."))
                break
        return outcomes

    def _restart(self, name: str) -> None:
        restart(name, self._plan)
        if name == KUBELET:
            self._health.kubelet_started = time.time()

    def _in_order(self, actions: Collection[str]) -> list[str]:
        """Puts a kubelet that is down, as after its certificate has expired, before the static pods that it runs.

        One that runs goes after them, since it is slow to start a pod while it has itself only just started.
        """
        names = in_order(actions)
        is_down = KUBELET in self._plan.probes and not self._health.is_listening(KUBELET)
        if is_down and any(is_static_pod(name, self._plan) for name in names):
            names.sort(key=lambda name: name != KUBELET)
        return names

    def _still_broken(self, seconds: float) -> list[str]:
        """Waits for the servers that were healthy before the change, and returns those that do not come back."""
        broken = [name for name in self._undo.healthy if name in self._plan.probes]

        def all_are_back() -> bool:
            broken[:] = [name for name in broken if not self._health.is_healthy(name)]
            return not broken

        wait_until(all_are_back, seconds)
        return broken

    def _take_back(self, broken: Collection[str], tried: Collection[str]) -> Outcome:
        """Restores the old files, and restarts whatever has read the new ones or is still down."""
        finished = set(self._undo.actions) - self._state_files.pending().keys()  # A killed run may have done some.
        self._undo.restore()
        due = {name for name in (*tried, *finished, *self._still_broken(0)) if not self._plan.is_turned_off(name)}
        for name in due:  # A kill from here on must not forget them.
            self._note_pending(name, must_recover=False)
        for name in self._in_order(due):
            with suppress(KeelsonError):  # It then stays pending.
                self._restart(name)
                self._strike_off(name)

        down = self._still_broken(self._plan.timeout)
        for name in down:  # Later runs must stop at this host too.
            self._note_pending(name, must_recover=True)
        if not down:
            self._undo.discard()
        result = f"but {listed(down)} is still not healthy" if down else "and it is healthy again"
        return Outcome.failure(
            Ref("Host", "", self._plan.host),
            f"The change broke {listed(broken)}. The old files were put back, {result}. See its log for the cause.",
        )

    def _due(self) -> dict[str, str]:
        """Returns each restart that is due, with its reason."""
        reasons = dict.fromkeys(self._state_files.pending(), "its files changed")
        for name in _SERVERS:
            if name not in reasons and not wait_until(partial(self._health.is_current, name), _RELOAD_SECONDS):
                reasons[name] = "it kept presenting another certificate than its file's"
                self._note_pending(name, must_recover=False)
        return reasons

    def _must_recover(self, name: str) -> bool:
        return name in self._plan.probes and self._state_files.pending().get(name, False)

    def _await_peers(self, name: str) -> None:
        if self._plan.allow_downtime or not self._must_recover(name):
            return
        peers = len(self._plan.probes[name].peers)
        needed = (peers + 1) // 2 + 1 if name == ETCD else 1
        if needed > peers:  # So small a cluster cannot avoid downtime.
            return
        if wait_until(lambda: self._health.healthy_peers(name) >= needed, self._plan.timeout):
            return
        if self._health.is_healthy(name):  # If it has stayed down all that while, a restart can only help.
            raise KeelsonError(
                f"Fewer than {needed} of the other {peers} are healthy, so a restart would take the cluster "
                "down. Mend them, or set `pki_allow_downtime`."
            )

    def _await_recovery(self, name: str) -> None:
        timeout = self._plan.timeout
        if self._must_recover(name) and not wait_until(partial(self._health.is_healthy, name), timeout):
            raise KeelsonError(f"It is not healthy {timeout} s after its restart. See its log.")
        # What was down before, as with expired certificates, may need other hosts' turns to become healthy.
        is_server = name in _SERVERS and name in self._plan.probes
        if is_server and not wait_until(partial(self._health.is_listening, name), timeout):
            raise KeelsonError("Nothing listens for it after its restart. See its log, and `pki_ports`.")

    def _note_pending(self, name: str, *, must_recover: bool) -> None:
        with locked(Path(self._plan.folder_spec.root)):
            self._state_files.write_pending({**self._state_files.pending(), name: must_recover})

    def _strike_off(self, name: str) -> None:
        with locked(Path(self._plan.folder_spec.root)):
            pending = self._state_files.pending()
            pending.pop(name, None)
            self._state_files.write_pending(pending)


def in_order(actions: Collection[str]) -> list[str]:
    """Returns the components in the order in which they restart, and then the user's own actions."""
    components = [name for name in COMPONENTS if name in actions]
    return components + sorted(set(actions) - COMPONENTS.keys())
