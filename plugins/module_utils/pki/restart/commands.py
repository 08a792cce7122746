"""Restarts one component: by the user's command, as a static pod, or as a systemd unit."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.programs import run_program
from ...core.waiting import wait_until
from ..host.static_pod import static_pods
from ..model.layout import ADDON_MANAGER, COMPONENTS, FLANNEL, PROXY, SIGNER
from ..model.restarts import RestartPlan

_MAY_HAVE_NO_UNIT = (PROXY, FLANNEL, ADDON_MANAGER, SIGNER)  # They often run as pods, or not at all.
_NO_SUCH_UNIT = 5
_GRACE_SECONDS = 5


def is_static_pod(name: str, restart_plan: RestartPlan) -> bool:
    root = Path(restart_plan.folder_spec.root)
    has_manifest = (root / "manifests" / f"{name}.yaml").exists() or name in static_pods(root)
    return name not in restart_plan.commands and has_manifest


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
    pod = None if name in COMPONENTS else static_pods(Path(restart_plan.folder_spec.root)).get(name)
    in_namespace = f"--label=io.kubernetes.pod.namespace={pod.namespace if pod else 'kube-system'}"
    by_name = f"--label=io.kubernetes.pod.name={name}-{restart_plan.node}"
    list_containers = ["crictl", "ps", "--quiet", by_name if pod else f"--name=^{name}$", in_namespace]
    containers = _ids(list_containers, restart_plan)
    list_sandboxes = ["crictl", "pods", "--quiet", by_name if pod else f"--label=component={name}", in_namespace]
    sandboxes = _ids(list_sandboxes, restart_plan)
    if containers:
        # An API server stops listening at once, and would then wait a minute for its watches to end.
        _execute(["crictl", "stop", f"--timeout={_GRACE_SECONDS}", *containers], restart_plan)
    if sandboxes:
        # This fails if the kubelet was faster, and the component's health tells whether that matters.
        _execute(["crictl", "rmp", "--force", *sandboxes], restart_plan, also_fine=1)

    def runs_again() -> bool:
        return len(set(_ids(list_containers, restart_plan)) - set(containers)) >= len(containers)

    if pod and not wait_until(runs_again, restart_plan.timeout):  # The components have health checks for this.
        raise KeelsonError(f"It does not run {restart_plan.timeout} s after its restart. See its log.")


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
