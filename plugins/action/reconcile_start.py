"""Begins a cluster's reconcile: it fixes the plan, and asks the cluster which one it is if that matters."""

from __future__ import annotations

import secrets
from typing import Any

from ..module_utils.core.values import as_list, plain
from ..modules import cluster_info
from ..plugin_utils.in_process import run_here
from ..plugin_utils.private_action import PrivateAction

_OWN_OPTIONS = ("plan", "cluster", "only", "pin", "require_pin", "emergency")


class ActionModule(PrivateAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A failure is returned as `error`, so that the summary is the one place that shows it."""
        start = {"run": secrets.token_hex(8), "plan": arguments["plan"], "emergency": arguments["emergency"]}
        only = as_list(plain(arguments["only"]))
        if only and arguments["cluster"] not in only:
            return {**start, "is_left_out": True}
        if not arguments["plan"]["needs_identity"]:
            return start
        if arguments["pin"] is None and arguments["require_pin"]:
            return {
                **start,
                "error": f"This run may not see the other clusters, so set cluster_uid for {arguments['cluster']}.",
            }
        options = {key: value for key, value in arguments.items() if key not in _OWN_OPTIONS}
        options.update({} if arguments["pin"] is None else {"uid": arguments["pin"]})
        found = run_here(self, cluster_info, options, self._task_vars) or self._execute_module(
            "keelson.cluster.cluster_info", options, task_vars=self._task_vars
        )
        outcome = {"error": found["msg"]} if found.get("failed") else {"uid": found["uid"]}
        return {**start, **outcome, "warnings": found.get("warnings", [])}
