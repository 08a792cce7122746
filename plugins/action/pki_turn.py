"""Stops a rolling restart after a server that did not finish."""

from __future__ import annotations

from typing import Any

from ..module_utils.pki.planning.restart_order import check_earlier_turns
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        finished = {host: variables.get("finished") for host, variables in arguments["earlier"].items()}
        check_earlier_turns(finished, arguments["phase"])
        return {}
