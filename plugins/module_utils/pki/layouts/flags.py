"""Gives the command-line flags that point a component at its files."""

from __future__ import annotations

from pathlib import PurePosixPath

from ...core.errors import KeelsonError
from ...core.text import listed, quoted
from ..model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, FRONT_PROXY_CLIENT
from .registry import layout_named

# Without these the files would be loaded but not enforced, or not enough.
_COMPANIONS = {
    APISERVER: {
        "requestheader-allowed-names": FRONT_PROXY_CLIENT,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    },
    CONTROLLER_MANAGER: {"use-service-account-credentials": "true"},
    ETCD: {"client-cert-auth": "true", "peer-client-cert-auth": "true"},
}


def flags_for(component: str, root: str | None = None, layout_name: str = "kubeadm") -> list[str]:
    layout = layout_named(layout_name)
    if layout.elsewhere:
        raise KeelsonError(f"The files of the layout {layout.name} are named after each host, so it gives no flags.")
    components = {name for _file, flags in layout.readers() for name in flags}
    if component not in components:
        raise KeelsonError(f"{quoted(component)} is not a component. Use one of: {listed(components)}.")
    values = {
        flag: str(PurePosixPath(root or layout.root, file))
        for file, flags in layout.readers()
        for flag in flags.get(component, "").split()
    }
    return [f"--{flag}={value}" for flag, value in sorted({**values, **_COMPANIONS.get(component, {})}.items())]
