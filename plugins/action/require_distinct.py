"""Refuses a cluster that two hosts of the inventory reach."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils.fleet.targets import check_distinct
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        check_distinct(arguments["uid"], {host: _uids(known) for host, known in arguments["hosts"].items()})
        return {}


def _uids(known: Mapping[str, Any]) -> list[str]:
    """Lists the UIDs of one host. A host outside this run is known by its pin alone."""
    uids = [known["pin"]] if "pin" in known else []
    identity = known.get("identity", {})
    if "uid" in identity and not identity.get("failed"):
        uids.append(identity["uid"])
    return uids
