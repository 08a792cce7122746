"""Runs the PKI's own schedule in this process. It stands in for Ansible, with a clock and a umask for each host."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

from ansible_collections.keelson.cluster.plugins.module_utils.core import records
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.core.results import render
from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority import backup_file
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.inspect import this_machine
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.facts import CaDependants
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import COMPONENTS
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.stored import Lease
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.situation import Situation
from ansible_collections.keelson.cluster.plugins.module_utils.pki.run import conductor
from ansible_collections.keelson.cluster.plugins.module_utils.pki.run.carrier import Carrier, Link
from ansible_collections.keelson.cluster.plugins.module_utils.pki.run.journal import Journal
from ansible_collections.keelson.cluster.plugins.module_utils.pki.run.steps import perform
from tests.support.schedules import clock, umask

CONTROLLER = "the controller"
PASSPHRASE = "long enough to be let through"
NO_RESTARTS = dict.fromkeys(COMPONENTS, ())
NOBODY = CaDependants((), {})


def reply(record):
    return {"changed": False, "reply": records.dump(record)}


class Play:
    """`intercept` gets each host and step, and may return the result in the host's place. `on_reply` may change one."""

    def __init__(self, fleet):
        self.hosts = fleet.hosts
        self.backups = fleet.folder.with_name(f"{fleet.folder.name}-backups")
        self.clocks, self.umasks = dict(fleet.clock_offsets), {}
        self.api_servers = None
        self.intercept = lambda host, step: None
        self.on_reply = lambda result: result
        self.rounds, self.sent, self.warnings, self.said, self.results = [], [], [], [], {}

    def run(self, job, *, only=lambda phase: True, without=(), is_dry=False, **variables):
        """Returns why each host failed. As in Ansible, a host that has failed takes no further task."""
        self.rounds, self.sent, self.warnings, self.said, self.results = [], [], [], [], {}
        phases_of, scrypt = conductor.phases_of, backup_file.Scrypt
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(conductor, "phases_of", lambda *given: list(filter(only, phases_of(*given)))),
            mock.patch.object(backup_file, "Scrypt", lambda salt, size, **_: scrypt(salt, size, n=2, r=8, p=1)),
            mock.patch.object(Situation, "api_servers", self.api_servers or Situation.api_servers),
            clock(self.clocks.get(CONTROLLER)),
        ):
            variables = {"backup_dir": str(self.backups), "backup_passphrase": PASSPHRASE, **variables}
            return self._follow(self._begin(Path(folder), job), set(self.hosts) - set(without), variables, is_dry)

    def _begin(self, folder, job):
        groups = {}
        for host, settings in self.hosts.items():
            for group in settings["groups"]:
                groups.setdefault(group, []).append(host)
        journal = Journal(folder / "journal")
        conductor.begin(journal, job, groups, self.hosts)
        return journal

    def _follow(self, journal, live, variables, is_dry):
        failures, lease = {}, Lease(this_machine(), os.getpid())
        while live:
            leg = conductor.Conductor(journal, set(live), lease, is_dry=is_dry).next_leg()
            self.warnings += leg.warnings
            for scheduled in leg.rounds:
                hosts = [host for host in self.hosts if host in live & scheduled.hosts]
                self.rounds.append((scheduled.title, hosts))
                for host in hosts:
                    link = Link(partial(self._send, host, is_dry), self.said.append, lease, is_dry)
                    result = Carrier(journal, host, {**self.hosts[host], **variables}, link).carry(scheduled.number)
                    self.results[host] = result
                    if result.get("failed") or result.get("unreachable"):
                        failures[host] = result["msg"]
                        live.remove(host)
            if leg.is_last:
                break
        return failures

    def _send(self, host, is_dry, options):
        self.sent.append((host, options["step"]))
        if result := self.intercept(host, options["step"]):
            return result
        offset = self.clocks.get(host, 0) - self.clocks.get(CONTROLLER, 0)
        try:
            with clock(offset), umask(self.umasks.get(host, 0o022)):
                report = perform(json.loads(json.dumps(options)), is_dry=is_dry)
        except KeelsonError as error:
            return {"failed": True, "msg": str(error)}
        self.warnings += report.warnings
        return self.on_reply(json.loads(json.dumps(render(report, with_diff=False))))


def playing(fleet, dependants=NOBODY):
    """Gives the control planes an API server that is only an answer, for the guards to judge. No port is dialled."""

    def intercept(host, step):
        if step == "ASK":
            return reply(dependants)
        return {"changed": False} if step in ("CHECK", "CLUSTER", "RESTART_PROXY") else None

    play = Play(fleet)
    play.intercept = intercept
    play.api_servers = {
        host: "" for host, settings in fleet.hosts.items() if "kube_control_plane" in settings["groups"]
    }
    return play
