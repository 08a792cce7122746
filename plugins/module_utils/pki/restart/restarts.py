"""Runs a host's pending restarts without costing the cluster its quorum, and sees that they worked."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import locked
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.waiting import wait_until
from ..host.state_files import StateFiles
from ..model.layout import APISERVER, COMPONENTS, ETCD
from ..model.restarts import RestartPlan
from .commands import restart
from .health import Health

_RELOAD_SECONDS = 10
_SERVERS = (ETCD, APISERVER)


class Restarts:
    """The turn of one host. The folder records what is pending, so a later run finishes what this one cannot."""

    def __init__(self, restart_plan: RestartPlan) -> None:
        self._plan = restart_plan
        self._health = Health(restart_plan)
        self._state_files = StateFiles(restart_plan.folder_spec)

    def run(self) -> Report:
        """Stops at the first failure. That restart and those after it stay pending."""
        reasons = self._due()
        # Health is sampled before the first restart, which can make the next server falter for a moment.
        for name in reasons:
            if name in self._plan.probes and self._health.is_healthy(name):
                self._note_pending(name, must_recover=True)
        outcomes = []
        for name in in_order(reasons):
            ref = Ref("Action", self._plan.host, name)
            try:
                if not self._plan.is_turned_off(name):
                    self._await_peers(name)
                    restart(name, self._plan)
                    outcomes.append(Outcome(ref, Action.UPDATED, (reasons[name],)))
                    self._await_recovery(name)
                self._strike_off(name)
            except KeelsonError as error:
                outcomes.append(Outcome.failure(ref, f"{error} It stays pending."))
                break
        return Report(tuple(outcomes))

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
