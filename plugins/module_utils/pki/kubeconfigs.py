"""Kubeconfigs as kubeadm writes them: one cluster, one user, credentials embedded."""

from __future__ import annotations

from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .keys import DamagedError

with suppress(ImportError):  # the module names a missing library
    import yaml

_CLUSTER = "kubernetes"


@dataclass(frozen=True, repr=False)
class Kubeconfig:
    server: str
    ca: bytes
    certificate: bytes  # empty if the credentials are kept elsewhere
    key: bytes
    has_other_entries: bool = False

    def render(self, user: str) -> bytes:
        context = f"{user}@{_CLUSTER}"
        cluster = {"server": self.server, "certificate-authority-data": _encoded(self.ca)}
        credentials = {"client-certificate-data": _encoded(self.certificate), "client-key-data": _encoded(self.key)}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": _CLUSTER, "cluster": cluster}],
            "users": [{"name": user, "user": credentials}],
            "contexts": [{"name": context, "context": {"cluster": _CLUSTER, "user": user}}],
            "current-context": context,
        }
        return yaml.safe_dump(document).encode()

    @classmethod
    def parse(cls, content: bytes) -> Kubeconfig:
        try:
            # As in kubectl, only the first document counts.
            document = next(yaml.load_all(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
            context = _named(document, "context", document["current-context"])
            cluster, user = (_named(document, section, context[section]) for section in ("cluster", "user"))
            by_path = "client-certificate" in user
            return cls(
                server=str(cluster["server"]),
                ca=b64decode(cluster.get("certificate-authority-data", "")),
                certificate=b"" if by_path else b64decode(user["client-certificate-data"]),
                key=b"" if by_path else b64decode(user["client-key-data"]),
                has_other_entries=len(document["clusters"]) > 1 or len(document["users"]) > 1,
            )
        except (yaml.YAMLError, StopIteration, LookupError, TypeError, ValueError, AttributeError):
            raise DamagedError("is not a kubeconfig with a client certificate") from None


def _named(document: Any, section: str, name: str) -> Any:
    return {entry["name"]: entry[section] for entry in document[f"{section}s"]}[name]


def _encoded(data: bytes) -> str:
    return b64encode(data).decode()
