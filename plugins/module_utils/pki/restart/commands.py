"""Restarts one component: by the user's command, as a static pod, or as a systemd unit."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.programs import run_program
from ..model.layout import ADDON_MANAGER, FLANNEL, PROXY, SIGNER
from ..model.restarts import RestartPlan

_MAY_HAVE_NO_UNIT = (PROXY, FLANNEL, ADDON_MANAGER, SIGNER)  # They often run as pods, or not at all.
_NO_SUCH_UNIT = 5


def restart(name: str, restart_plan: RestartPlan) -> None:
    static_pod = Path(restart_plan.folder_spec.root, "manifests", f"{name}.yaml")
    if name in restart_plan.commands:
        _execute(restart_plan.commands[name], restart_plan)
    elif static_pod.exists():
        _stop_containers(name, restart_plan)
    elif name in _MAY_HAVE_NO_UNIT:
        _execute(["systemctl", "try-restart", name], restart_plan, also_fine=_NO_SUCH_UNIT)
    else:
        _execute(["systemctl", "restart", name], restart_plan)


def _stop_containers(name: str, restart_plan: RestartPlan) -> None:
    """Stops a static pod's container, which the kubelet then starts again."""
    query = ["crictl", "ps", "--quiet", f"--name=^{name}$", "--label=io.kubernetes.pod.namespace=kube-system"]
    if containers := _execute(query, restart_plan).decode().split():
        _execute(["crictl", "stop", "--timeout=30", *containers], restart_plan)


def _execute(command: Sequence[str], restart_plan: RestartPlan, also_fine: int = 0) -> bytes:
    """Runs a command. Its arguments and output are never shown, since they are the user's and could hold a secret."""
    finished = run_program(command, folder=Path(restart_plan.folder_spec.root), seconds=restart_plan.timeout)
    if finished.code not in (0, also_fine):
        raise KeelsonError(f"{command[0]} exited with {finished.code}. Run it by hand, or correct `pki_actions`.")
    return finished.stdout
