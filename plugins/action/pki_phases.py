"""Lists the phases of a rotation for the role to loop over."""

from __future__ import annotations

from typing import Any

from ..module_utils.pki.planning.phases import rotation_phases
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"phases": [phase.for_role() for phase in rotation_phases(arguments["drop_old"])]}
