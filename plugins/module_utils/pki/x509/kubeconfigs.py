"""Reads and writes kubeconfigs with one cluster and one user, whose credentials are embedded or named by
their paths.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..model.plans import KubeconfigByPath
from .keys import DamagedError

with suppress(ImportError):  # The module's own check names a missing library.
    import yaml

NO_CLIENT_CERTIFICATE = "is not a kubeconfig with a client certificate"
_CLUSTER = "kubernetes"
_PATHS = ("certificate-authority", "client-certificate", "client-key")


@dataclass(frozen=True, repr=False)
class Kubeconfig:
    server: str
    ca: bytes
    certificate: bytes  # It is empty if the credentials are kept elsewhere.
    key: bytes
    has_other_entries: bool = False
    paths: tuple[str, ...] = ()  # They name the CA, the certificate and the key.

    def render(self, user: str) -> bytes:
        cluster = {"server": self.server, "certificate-authority-data": _encoded(self.ca)}
        credentials = {"client-certificate-data": _encoded(self.certificate), "client-key-data": _encoded(self.key)}
        return _document(_CLUSTER, cluster, user, credentials, f"{user}@{_CLUSTER}")

    @classmethod
    def parse(cls, content: bytes) -> Kubeconfig:
        try:
            document, cluster, user = _current(content)
            by_path = "client-certificate" in user
            return cls(
                server=str(cluster["server"]),
                ca=b64decode(cluster.get("certificate-authority-data", "")),
                certificate=b"" if by_path else b64decode(user["client-certificate-data"]),
                key=b"" if by_path else b64decode(user["client-key-data"]),
                has_other_entries=len(document["clusters"]) > 1 or len(document["users"]) > 1,
                paths=tuple(str({**cluster, **user}.get(key, "")) for key in _PATHS) if by_path else (),
            )
        except (yaml.YAMLError, StopIteration, LookupError, TypeError, ValueError, AttributeError):
            raise DamagedError(NO_CLIENT_CERTIFICATE) from None


def render_by_path(by_path: KubeconfigByPath) -> bytes:
    ca, *credentials = zip(_PATHS, by_path.paths)
    return _document("local", dict([("server", by_path.server), ca]), by_path.user, dict(credentials), "local")


def trusting(content: bytes, bundle: str) -> bytes:
    """Returns the same kubeconfig with other CAs embedded."""
    Kubeconfig.parse(content)
    document, cluster, _user = _current(content)
    cluster["certificate-authority-data"] = _encoded(bundle.encode())
    return yaml.safe_dump(document).encode()


def _document(name: str, cluster: dict[str, str], user: str, credentials: dict[str, str], context: str) -> bytes:
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": user, "user": credentials}],
        "contexts": [{"name": context, "context": {"cluster": name, "user": user}}],
        "current-context": context,
    }
    return yaml.safe_dump(document).encode()


def _current(content: bytes) -> tuple[Any, Any, Any]:
    """Returns the document, its current cluster and its current user. As in kubectl, only the first document counts."""
    document = next(yaml.load_all(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    context = _named(document, "context", document["current-context"])
    return document, _named(document, "cluster", context["cluster"]), _named(document, "user", context["user"])


def _named(document: Any, section: str, name: str) -> Any:
    return _section(document, section)[name]


def _section(document: Any, section: str) -> dict[Any, Any]:
    return {entry["name"]: entry.get(section) or {} for entry in document.get(f"{section}s") or ()}


def _encoded(data: bytes) -> str:
    return b64encode(data).decode()


def other_logins(content: bytes) -> dict[str, bytes]:
    """Returns a kubeconfig for each other user that has a client certificate, with the cluster of its context."""
    logins = {}
    with suppress(yaml.YAMLError, StopIteration, LookupError, TypeError, AttributeError):
        document = next(yaml.safe_load_all(content))
        contexts = _section(document, "context")
        current = contexts.get(document.get("current-context"), {}).get("user")
        clusters = {context.get("user"): context.get("cluster") for context in contexts.values()}
        known = _section(document, "cluster")
        for name, credentials in _section(document, "user").items():
            if name != current and credentials.keys() & {"client-certificate", "client-certificate-data"}:
                cluster = known.get(clusters.get(name), {"server": "unknown"})
                logins[str(name)] = _document(_CLUSTER, cluster, name, credentials, _CLUSTER)
    return logins
