"""The program of the pod that the playbook `install` starts. Private.

It takes the steps of `reconcile` through the same code and the same modules, with no playbook around them.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils.core.outcomes import Outcome
from ..module_utils.fleet.agent.changes import watch_for_changes
from ..module_utils.fleet.agent.passes import Passes
from ..module_utils.fleet.agent.serving import open_server
from ..module_utils.fleet.calls import Call, connection_of
from ..module_utils.fleet.claims import Claim
from ..module_utils.fleet.gate import StepPlan, Tags
from ..module_utils.fleet.report.model import ClusterReport, StepReport
from ..module_utils.fleet.roles import in_role_words
from ..module_utils.fleet.run import Fleet, reconcile_cluster
from ..module_utils.fleet.summaries import Result
from ..module_utils.kms.declare.crd import KMS_SECRETS, LATER_GROUP
from ..module_utils.kube.client import connect
from ..module_utils.kube.resources import NAMESPACES
from ..module_utils.module import Task, result_of
from ..module_utils.prepare.agent import SETTINGS_VERSION
from ..module_utils.tunnel.crd.schema import TUNNELS
from ..modules import cloudflare_tunnel, kms_secret_sync

_MODULES = {"kms_secret_sync": kms_secret_sync, "cloudflare_tunnel": cloudflare_tunnel}
_WATCHED = [(one.group, one.kind) for one in (KMS_SECRETS, TUNNELS, NAMESPACES)] + [(LATER_GROUP, KMS_SECRETS.kind)]


class InCluster:
    """Stands where the action `cluster_reconcile` stands on a controller. Its only cluster is its own."""

    def __init__(self, cluster: str, variables: Mapping[str, Any]) -> None:
        self._cluster = cluster
        self._variables = {**variables, "inventory_hostname": cluster, "ansible_check_mode": False}

    def reconcile(self) -> ClusterReport:
        alone = Fleet(clusters=(), identity={}, has_unseen_hosts=False)
        return ClusterReport.of(self._cluster, reconcile_cluster(self, self._variables, Tags(), alone))

    def call(self, call: Call) -> Result:
        module = _MODULES[call.role.module]
        checked = ArgumentSpecValidator(module.OPTIONS).validate(call.options(module.OPTIONS, self._variables))
        if checked.error_messages:  # The settings hold no secret for these to quote.
            return {"failed": True, "msg": " ".join(checked.error_messages)}
        task = Task(checked.validated_parameters, dict(os.environ), check_mode=False)
        result, warnings = result_of(module.run, task, with_diff=False, options=module.OPTIONS)
        return in_role_words({**result, "warnings": warnings}, call.role, module.OPTIONS)

    def check_variables(self, plan: StepPlan) -> None:
        """Has nothing to check, since `install` has chosen them."""

    def ask_for_uid(self, connection: Mapping[str, object]) -> str:
        raise AssertionError("a pin in the cluster's own settings")

    def claim(self, connection: Mapping[str, object], claim: Claim) -> Outcome | None:
        raise AssertionError("a claim with no inventory")

    def show(self, report: StepReport) -> None:
        """Leaves that to the summary of the pass."""


def main(settings_file: str, host: str = "", port: str = "8080") -> None:
    settings = json.loads(Path(settings_file).read_text())
    if settings["version"] != SETTINGS_VERSION:
        sys.exit("A later release wrote these settings. Build the image from the release that ran `install`.")
    # Every write is conditional and the next pass finishes any other, so there is nothing to wind down.
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit())
    agent = InCluster(settings["cluster"], settings["variables"])
    passes, stopped = Passes(agent.reconcile, settings["interval"], partial(print, flush=True)), Event()
    Thread(target=open_server((host, int(port)), passes).serve_forever, daemon=True).start()

    import kubernetes  # noqa: F401  # Threads that import it side by side can each meet half of it.

    open_client = partial(connect, connection_of(settings["variables"]), dict(os.environ), read_only=True)
    for group, kind in _WATCHED:
        Thread(target=watch_for_changes, args=(open_client, group, kind, passes.due, stopped), daemon=True).start()
    passes.run(stopped)


if __name__ == "__main__":
    main(*sys.argv[1:])
