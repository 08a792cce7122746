# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Show only progress, diffs and the summary
version_added: 0.2.0
description:
  - Prints a line for each job on each host, the diffs, warnings, messages and failures, and no banner or recap.
  - It also shows the diff of a task that failed for some of its items.
  - Turn it on with C(ANSIBLE_STDOUT_CALLBACK=keelson.cluster.brief), or with C(stdout_callback) in C(ansible.cfg).
author: The keelson.cluster maintainers (!UNKNOWN)
"""

from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils.core.text import printable

# A result with one of these keys is a job's, and no bookkeeping.
_OF_A_JOB = {"outcomes", "compatible", "verified", "safe", "certificates"}


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "keelson.cluster.brief"

    def v2_runner_on_ok(self, result: Any) -> None:
        self._show_warnings(result)
        values = result.result
        if result.task.resolved_action == "ansible.builtin.debug":
            self._show(values.get("msg", ""))
        elif values.get("changed") or _OF_A_JOB & values.keys():
            is_failed = "msg" in values and _OF_A_JOB & values.keys()
            self._show_progress(result, "failed" if is_failed else "changed" if values.get("changed") else "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._show_warnings(result)
        if result.task.name == "Fail the cluster":  # The summary has just said so, and why.
            return
        self._show_progress(result, "failed", "red")
        self.v2_on_file_diff(result)
        for values in result.result.get("results") or [result.result]:
            self._show(values.get("msg", ""))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._show_progress(result, "unreachable", "red")
        self._show(result.result.get("msg", ""))

    def v2_on_file_diff(self, result: Any) -> None:
        for values in result.result.get("results") or [result.result]:
            if values.get("diff") and values.get("changed"):
                self._display.display(self._get_diff(values["diff"]).rstrip())  # type: ignore[no-untyped-call]

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        self._display.display("No host is left.", color="red")

    def _show_progress(self, result: Any, word: str, color: str | None = None) -> None:
        self._display.display(f"{result.host.name}: {result.task.name}: {word}", color=color)

    def _show_warnings(self, result: Any) -> None:
        self._handle_warnings(result.result)

    def _show(self, message: object) -> None:
        lines = map(str, message) if isinstance(message, list) else str(message).splitlines()
        if text := "\n".join(f"  {printable(line)}" for line in lines):
            self._display.display(text)
