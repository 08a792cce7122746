"""Runs playbooks through ansible-runner, which gives the events that AWX would store."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ansible_runner

from tests.support.leaks import leaks


@dataclass
class Run:
    ok: bool
    events: list
    stdout: str
    stats: dict

    @property
    def changed(self):
        return sorted(self.stats["changed"])

    @property
    def failures(self):
        failed = [event["event_data"] for event in self.events if event["event"] == "runner_on_failed"]
        return {data["host"]: data["res"]["msg"] for data in failed}

    @property
    def artifacts(self):
        return next(event for event in self.events if event["event"] == "playbook_on_stats")["event_data"][
            "artifact_data"
        ]

    def results(self, task):
        done = [event["event_data"] for event in self.events if event["event"] in ("runner_on_ok", "runner_on_failed")]
        return {data["host"]: data["res"] for data in done if data["task"] == task}

    def leaks(self, secrets):
        return leaks(json.dumps(self.events) + self.stdout, secrets)


def run_playbook(
    playbook, inventory=None, *arguments, variables=None, environment=None, until=None, project=None, timeout=600
):
    """Always at -vvv --diff. The playbook is ours by name, or a list of plays. It is killed once `until` holds."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(inventory, dict):
            Path(folder, "hosts.json").write_text(json.dumps(inventory))
            inventory = Path(folder, "hosts.json")
        runner = ansible_runner.run(
            private_data_dir=folder,
            project_dir=project and str(project),
            playbook=f"keelson.cluster.{playbook}" if isinstance(playbook, str) and not project else playbook,
            cmdline=" ".join(["--diff", *(["-i", str(inventory)] if inventory else []), *arguments]),
            verbosity=3,
            extravars=variables,
            envvars=environment,
            quiet=True,
            timeout=timeout,
            cancel_callback=until,
            settings={"pexpect_timeout": 0.2},
        )
        with runner.stdout as stdout:
            return Run(runner.rc == 0, list(runner.events), stdout.read(), runner.stats)
