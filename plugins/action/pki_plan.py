"""Runs the PKI planner on the controller."""

from __future__ import annotations

import time
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.core.outcomes import Report
from ..module_utils.core.results import render, warnings_of
from ..module_utils.pki.authority.lock import check_free
from ..module_utils.pki.planning.inventory import Inventory, instructions, plan_inventory


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = self._task.args
        inventory = Inventory(arguments["groups"], arguments["hosts"], set(arguments["play_hosts"]), time.time())
        planned = plan_inventory(inventory, arguments["phase"], check_free, is_dry=bool(self._task.check_mode))
        report = Report(planned.outcomes, planned.warnings)
        for warning in warnings_of(report):
            Display().warning(warning)
        result = render(report, with_diff=False)
        result.pop("msg", None)  # A refusal does not fail this task. The role fails each refused host alone.
        return {**result, "failed": False, **instructions(planned, arguments["phase"])}
