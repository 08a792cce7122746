"""Takes or releases a cluster's lease. Only the controller can tell this run, and a dead one, from a live other."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..module_utils.core import records
from ..module_utils.pki.authority.lock import check_free, our_lease
from ..module_utils.pki.model.stored import Lease
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        ours = our_lease()
        call = partial(self.call_module, "pki_lock", settings=arguments["settings"], lease=records.dump(ours))
        if arguments["state"] == "released":
            call(state="released")
            return {}
        holder = records.load(Lease, call(state="held")["holder"])
        if holder == ours:
            return {}
        if not arguments.get("break_lock"):
            check_free(holder)
        # A third run may have been faster at taking the lease from the dead one.
        check_free(records.load(Lease, call(state="held", dead=records.dump(holder))["holder"]))
        return {}
