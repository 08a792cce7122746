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
_GRACE_SECONDS = 5


def is_static_pod(name: str, restart_plan: RestartPlan) -> bool:
    manifest = Path(restart_plan.folder_spec.root, "manifests", f"{name}.yaml")
    return name not in restart_plan.commands and manifest.exists()


def restart(name: str, restart_plan: RestartPlan) -> None:
    if name in restart_plan.commands:
        _execute(restart_plan.commands[name], restart_plan, label=f"the command for {name}")
    elif is_static_pod(name, restart_plan):
        _remove_static_pod(name, restart_plan)
    elif name in _MAY_HAVE_NO_UNIT:
        _execute(["systemctl", "try-restart", name], restart_plan, also_fine=_NO_SUCH_UNIT)
    else:
        _execute(["systemctl", "restart", name], restart_plan)


def _remove_static_pod(name: str, restart_plan: RestartPlan) -> None:
    """Stops a static pod and removes its sandbox, which the kubelet then makes anew.

    The kubelet takes a container that has merely stopped for a crash, and waits twice as long after each.
    """
    in_kube_system = "--label=io.kubernetes.pod.namespace=kube-system"
    containers = _ids(["crictl", "ps", "--quiet", f"--name=^{name}$", in_kube_system], restart_plan)
    sandboxes = _ids(["crictl", "pods", "--quiet", f"--label=component={name}", in_kube_system], restart_plan)
    if containers:
        # An API server stops listening at once, and would then wait a minute for its watches to end.
        _execute(["crictl", "stop", f"--timeout={_GRACE_SECONDS}", *containers], restart_plan)
    if sandboxes:
        # This fails if the kubelet was faster, and the component's health tells whether that matters.
        _execute(["crictl", "rmp", "--force", *sandboxes], restart_plan, also_fine=1)


def _ids(query: Sequence[str], restart_plan: RestartPlan) -> list[str]:
    return _execute(query, restart_plan, captures=True).decode().split()


def _execute(
    command: Sequence[str], restart_plan: RestartPlan, also_fine: int = 0, *, captures: bool = False, label: str = ""
) -> bytes:
    """Runs a command. Its arguments and output are never shown, since they are the user's and could hold a secret."""
    folder = Path(restart_plan.folder_spec.root)
    finished = run_program(command, folder=folder, seconds=restart_plan.timeout, captures=captures, label=label)
    if finished.code not in (0, also_fine):
        raise KeelsonError(
            f"It failed: {label or command[0]} exited with {finished.code}. Run it by hand, or correct `pki_actions`."
        )
    return finished.stdout
