"""On each host: run the pending actions, without costing the cluster its quorum, and see that they worked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import locked
from ..core.names import host_port
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.programs import run_program
from ..core.threads import each
from ..core.waiting import Deadline
from .identities import ADDON_MANAGER, APISERVER, COMPONENTS, ETCD, FLANNEL, KUBELET, PROXY, SIGNER
from .journal import Journal
from .messages import Duty
from .probes import Sighting, is_stale, look

_RELOAD_SECONDS = 10
_MAY_BE_ABSENT = (PROXY, FLANNEL, ADDON_MANAGER, SIGNER)  # as units: they often run as pods, or not at all
_NO_SUCH_UNIT = 5


class Restarts:
    def __init__(self, duty: Duty) -> None:
        self._duty = duty
        self._root = Path(duty.place.root)
        self._journal = Journal(duty.place)

    def run(self) -> Report:
        """Stops at the first failure. That action and those after it stay pending."""
        reasons = dict.fromkeys(self._journal.pending(), "its files changed")
        for name in (ETCD, APISERVER):
            if name not in reasons and not self._within(_RELOAD_SECONDS, name, self._is_current):
                reasons[name] = "it kept presenting another certificate than its file's"
                self._note(name, must_recover=False)
        # All before the first restart, which can make the next server falter for a moment.
        for name in (name for name in reasons if name in self._duty.probes and self._is_healthy(name)):
            self._note(name, must_recover=True)
        outcomes = []
        for name in in_order(list(reasons)):
            ref = Ref("Action", self._duty.host, name)
            try:
                for _ in self._steps(name):
                    outcomes.append(Outcome(ref, Action.UPDATED, (reasons[name],)))
            except KeelsonError as error:
                outcomes.append(Outcome.failure(ref, f"{error} It stays pending."))
                break
        return Report(tuple(outcomes))

    def verify(self, *, strict: bool) -> Report:
        """Unless strict, a server that does not run at all is only a warning."""
        failures, warnings = [], []
        for name, probe in self._duty.probes.items():
            ref, where = Ref("Server", self._duty.host, name), host_port(probe.host, probe.port)
            if not (strict or self._look(name).is_listening):
                warnings.append(f"Nothing on {self._duty.host} listens at {where} for {name}. See `pki_ports`.")
            elif not self._within(self._duty.timeout, name, self._is_healthy):
                failures.append(Outcome.failure(ref, f"It is not healthy at {where}. See its log, and `pki_ports`."))
            elif not self._is_current(name):
                stale = f"At {where}, {name} presents another certificate than {probe.serves}. Check its flags."
                if name == KUBELET:  # it may well keep its own
                    warnings.append(stale)
                else:
                    failures.append(Outcome.failure(ref, stale))
        return Report(tuple(failures), tuple(warnings))

    def _steps(self, name: str) -> Iterator[None]:
        """Yields once the action has run, so that a failure after it is not taken for no change."""
        if self._duty.commands.get(name) != ():
            must_recover = self._journal.pending().get(name) and name in self._duty.probes
            if must_recover:
                self._await_peers(name)
            self._restart(name)
            yield
            if must_recover and not self._within(self._duty.timeout, name, self._is_healthy):
                raise KeelsonError(f"It is not healthy {self._duty.timeout} s after its restart. See its log.")
            # What was down before, as with expired certificates, may need other hosts' turns to become healthy.
            is_server = name in (ETCD, APISERVER) and name in self._duty.probes
            if is_server and not self._within(self._duty.timeout, name, lambda name: self._look(name).is_listening):
                raise KeelsonError("Nothing listens for it after its restart. See its log, and `pki_ports`.")
        self._note(name, must_recover=None)

    def _await_peers(self, name: str) -> None:
        probe = self._duty.probes[name]
        members = len(probe.peers) + 1
        needed = members // 2 + 1 if name == ETCD else 1
        if self._duty.allow_downtime or needed > len(probe.peers):  # so small a cluster cannot avoid it
            return

        def are_enough(name: str) -> bool:
            sightings = each(lambda peer: look(name, peer, self._root, probe.client), filter(None, probe.peers))
            return sum(sighting.is_healthy for sighting in sightings) >= needed

        # If it has stayed down all that while, a restart can only help.
        if not self._within(self._duty.timeout, name, are_enough) and self._is_healthy(name):
            raise KeelsonError(
                f"Fewer than {needed} of the other {len(probe.peers)} are healthy, so a restart would take the cluster "
                "down. Mend them, or set `pki_allow_downtime`."
            )

    def _restart(self, name: str) -> None:
        if name in self._duty.commands:
            self._execute(self._duty.commands[name])
        elif (self._root / "manifests" / f"{name}.yaml").exists():  # the kubelet starts a stopped container again
            found = self._execute(
                ["crictl", "ps", "--quiet", f"--name=^{name}$", "--label=io.kubernetes.pod.namespace=kube-system"]
            )
            if containers := found.decode().split():
                self._execute(["crictl", "stop", "--timeout=30", *containers])
        elif name in _MAY_BE_ABSENT:
            self._execute(["systemctl", "try-restart", name], also_fine=_NO_SUCH_UNIT)
        else:
            self._execute(["systemctl", "restart", name])

    def _execute(self, command: Sequence[str], also_fine: int = 0) -> bytes:
        """Neither its arguments nor its output are shown, since they are the user's and could hold a secret."""
        finished = run_program(command, folder=self._root, seconds=self._duty.timeout)
        if finished.code not in (0, also_fine):
            raise KeelsonError(f"{command[0]} exited with {finished.code}. Run it by hand, or correct `pki_actions`.")
        return finished.stdout

    def _note(self, name: str, *, must_recover: bool | None) -> None:
        """None strikes the action off."""
        with locked(self._root):
            others = {other: flag for other, flag in self._journal.pending().items() if other != name}
            self._journal.write_pending(others if must_recover is None else {**others, name: must_recover})

    def _look(self, name: str) -> Sighting:
        probe = self._duty.probes[name]
        return look(name, host_port(probe.host, probe.port), self._root, probe.client)

    def _is_healthy(self, name: str) -> bool:
        return self._look(name).is_healthy

    def _is_current(self, name: str) -> bool:
        probe = self._duty.probes.get(name)
        return not (probe and probe.serves and is_stale(self._look(name), self._root / probe.serves))

    @staticmethod
    def _within(seconds: float, name: str, condition: Callable[[str], bool]) -> bool:
        deadline = Deadline(seconds)
        while not condition(name):
            if not deadline.pause():
                return False
        return True


def in_order(actions: Sequence[str]) -> list[str]:
    return [name for name in COMPONENTS if name in actions] + sorted(set(actions) - COMPONENTS.keys())
