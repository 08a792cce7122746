"""The environment of everything that the sandbox starts. It can reach no cluster or account of the user's."""

from __future__ import annotations

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLES = CHECKOUT / "examples"
STATE = CHECKOUT / ".sandbox"

DOWNLOADING = dict(os.environ)  # as it was before `isolate`, with the proxies that installers may need

_AMBIENT = (
    *("KUBECONFIG", "KUBERNETES_", "K8S_AUTH_", "CLOUDFLARE_", "KEELSON_"),
    *("VAULT_", "BAO_", "AWS_", "ANSIBLE_", "ETCD", "HELM_"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


def isolate() -> None:
    """Changes this process's environment, and so its children's. Downloads need the proxies, so do them first."""
    for name in list(os.environ):
        if name.startswith(_AMBIENT) or name.upper() in _PROXIES:
            del os.environ[name]
    os.environ.update(
        KUBECONFIG=os.devnull,  # or ~/.kube/config would apply
        ANSIBLE_CONFIG=str(Path(__file__).with_name("ansible.cfg")),
        PYTHONWARNINGS="ignore:DSA is deprecated",  # ansible-core 2.19 on a recent cryptography
        XDG_CACHE_HOME=str(STATE / "cache"),
        PATH=os.pathsep.join([str(Path(sys.executable).parent), str(STATE / "programs/bin"), os.environ["PATH"]]),
    )
