"""The command-line flags that point a component at its files."""

from __future__ import annotations

from pathlib import PurePosixPath

from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from .identities import ANCHORS, APISERVER, CONTROLLER_MANAGER, FRONT_PROXY_CLIENT, IDENTITIES, Anchor, Identity

# Without these the files would be loaded but not enforced, or not enough.
_COMPANIONS = {
    APISERVER: {
        "requestheader-allowed-names": FRONT_PROXY_CLIENT,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    },
    CONTROLLER_MANAGER: {"use-service-account-credentials": "true"},
    "etcd": {"client-cert-auth": "true", "peer-client-cert-auth": "true"},
}


def flags_for(component: str, root: str) -> list[str]:
    entries: list[Anchor | Identity] = [*ANCHORS.values(), *IDENTITIES]
    components = {name for entry in entries for name in entry.public_flags}
    if component not in components:
        raise KeelsonError(f"{quoted(component)} is not a component. Use one of: {listed(components)}.")
    values = {
        flag: str(PurePosixPath(root, file))
        for entry in entries
        for file, flags in ((entry.pair.public, entry.public_flags), (entry.pair.key, entry.key_flags))
        for flag in flags.get(component, "").split()
    }
    return [f"--{flag}={value}" for flag, value in sorted({**values, **_COMPANIONS.get(component, {})}.items())]
