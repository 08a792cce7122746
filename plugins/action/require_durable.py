"""Refuses to keep files, or a PKI's authority, in an AWX job's pod."""

from __future__ import annotations

from typing import Any

from ..module_utils.fleet.durable import check_durable, check_remote, evidence_files
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if "authority" in arguments:
            check_remote(arguments["authority"], arguments["connection"])
        evidence = evidence_files(arguments.get("proofs", ()), take_baseline=arguments.get("take_baseline", False))
        check_durable([*arguments["files"], *evidence], arguments["volume"])
        return {}
