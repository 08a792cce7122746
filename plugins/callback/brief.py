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

_JOBS = ("argocd_", "audit_", "cloudflare_", "cluster_prepare", "kms_", "manifest_", "pki_info")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "keelson.cluster.brief"

    def v2_runner_on_ok(self, result: Any) -> None:
        values, action = _part(result, "result"), str(_part(result, "task").resolved_action)
        self._handle_warnings(values)
        is_job = action.removeprefix("keelson.cluster.").startswith(_JOBS) or "outcomes" in values
        if action == "ansible.builtin.debug":
            self._show(values.get("msg", ""))
        elif action != "keelson.cluster.cluster_reconcile" and (is_job or values.get("changed")):  # That shows its own.
            is_failed = is_job and "msg" in values  # Our modules give a `msg` only when they fail.
            self._show_progress(result, "failed" if is_failed else "changed" if values.get("changed") else "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        values = _part(result, "result")
        self._handle_warnings(values)
        if values.get("is_in_summary"):
            return
        self._show_progress(result, "failed", "red")
        self.v2_on_file_diff(result)
        for item in values.get("results") or [values]:
            self._show(item.get("msg", ""))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._show_progress(result, "unreachable", "red")
        self._show(_part(result, "result").get("msg", ""))

    def v2_on_file_diff(self, result: Any) -> None:
        values = _part(result, "result")
        for item in values.get("results") or [values]:
            if item.get("diff") and item.get("changed"):
                self._display.display(self._get_diff(item["diff"]).rstrip())  # type: ignore[no-untyped-call]

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        self._display.display("No host is left.", color="red")

    def _show_progress(self, result: Any, word: str, color: str | None = None) -> None:
        self._display.display(f"{_part(result, 'host').name}: {_part(result, 'task').name}: {word}", color=color)

    def _show(self, message: object) -> None:
        lines = map(str, message) if isinstance(message, list) else str(message).splitlines()
        if text := "\n".join(f"  {printable(line)}" for line in lines):
            self._display.display(text)


def _part(result: Any, name: str) -> Any:
    """Returns a result's `result`, `task` or `host`, which had a leading underscore before ansible-core 2.19."""
    return getattr(result, name) if hasattr(result, name) else getattr(result, f"_{name}")
