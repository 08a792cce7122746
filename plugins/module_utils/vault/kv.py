"""Reads and writes Vault's key-value engine in both its versions, addressed by the paths that `vault kv get` takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any
from urllib.parse import quote

from ..core.errors import ConflictError, KeelsonError
from ..core.text import quoted
from .client import VaultClient
from .transport import VaultReply

MAX_PATH_CHARACTERS = 2000  # A load balancer answers a far longer one with a page that looks like an outage.


@dataclass(frozen=True)
class Mount:
    path: str
    is_versioned: bool

    def api_path(self, path: str, endpoint: str = "data") -> str:
        if not self.is_versioned:
            return path
        return f"{self.path}/{endpoint}{path.removeprefix(self.path)}"


@dataclass(frozen=True, repr=False)
class Secret:
    data: Mapping[str, Any]
    version: int = 0  # It stays 0 for a secret that does not exist yet, and in KV version 1.


def checked_path(path: str) -> str:
    """Drops spare slashes, as the `vault` command does. A dot segment could lead out of what a tenant may read."""
    segments = [segment for segment in path.strip().split("/") if segment]
    if not segments or {".", ".."} & set(segments) or not path.strip().isprintable():
        raise KeelsonError(f"{quoted(path)} is no path in Vault. Write it as for `vault kv get`: secret/shop/database.")
    if len(quote(path)) > MAX_PATH_CHARACTERS:
        raise KeelsonError(f"{quoted(path)} takes more than {MAX_PATH_CHARACTERS} characters in a URL. Shorten it.")
    return "/".join(segments)


def path_below(folder: str, name: str) -> str:
    """Joins a name that Vault has listed. It is kept as it is, since it may end in a space."""
    checked_path(f"{folder}/{name}")
    return f"{folder}/{name}".rstrip("/")


class KeyValue:
    def __init__(self, client: VaultClient) -> None:
        self._client = client
        self._mounts: list[Mount] = []
        self._lock = Lock()

    def read(self, path: str, version: int | None = None) -> Secret | None:
        """Returns None if nothing was ever written there. A deleted version is an error, since it can come back."""
        mount = self.mount_of(path)
        if version is not None and not mount.is_versioned:
            raise KeelsonError(
                f"{quoted(mount.path)} is a KV version 1 engine, which keeps no versions. Remove `version`."
            )
        query = {} if version is None else {"version": version}
        reply = self._client.request("GET", mount.api_path(path), **query)
        if reply.status == 404:
            _refuse_deleted(path, reply)
            return None
        self._check(reply, "read", mount.api_path(path))
        try:
            if mount.is_versioned:
                return Secret(dict(reply.data["data"]), int(reply.data["metadata"]["version"]))
            return Secret(dict(reply.body["data"]))
        except (KeyError, TypeError, ValueError):
            raise KeelsonError(f"{self._client.name} sent a malformed secret for {quoted(path)}. Run again.") from None

    def names_below(self, path: str) -> list[str]:
        """Lists one level. The name of a folder ends in a slash."""
        api_path = self.mount_of(path).api_path(path, "metadata")
        reply = self._client.request("GET", api_path, list="true")
        if reply.status == 404:
            return []
        self._check(reply, "list", api_path)
        return [str(name) for name in reply.data.get("keys") or ()]

    def write(self, path: str, data: Mapping[str, Any], old: Secret) -> None:
        """Replaces a secret whole. KV version 2 does so only if `old` is still its newest version."""
        mount = self.mount_of(path)
        if mount.is_versioned:
            reply = self._client.request("POST", mount.api_path(path), {"data": data, "options": {"cas": old.version}})
        elif data:
            reply = self._client.request("POST", path, data)
        else:  # KV version 1 cannot hold an empty secret.
            reply = self._client.request("DELETE", path)
        if reply.status == 400 and reply.says("check-and-set"):
            raise ConflictError(f"Someone else keeps changing {quoted(path)} in Vault. Run again.")
        self._check(reply, "write", mount.api_path(path))

    def mount_of(self, path: str) -> Mount:
        with self._lock:
            for mount in self._mounts:
                if f"{path}/".startswith(f"{mount.path}/"):
                    return mount
            self._mounts.append(self._find_mount(path))
            return self._mounts[-1]

    def _find_mount(self, path: str) -> Mount:
        """Asks as the `vault` command does, which needs no right beyond some right on the engine."""
        reply = self._client.request("GET", f"sys/internal/ui/mounts/{path}")
        if reply.status != 200:
            raise KeelsonError(
                f"{self._client.name} has no engine at {quoted(path)}, or our policies grant nothing there "
                f"({reply.status}). Start the path with the engine's mount, as in secret/shop/database."
            )
        mount = str(reply.data.get("path")).strip("/")
        if not f"{path}/".startswith(f"{mount}/"):
            raise KeelsonError(f"{quoted(path)} starts with a Vault namespace. Put that in `vault_namespace`.")
        # Merely reading from another engine can make credentials.
        if reply.data.get("type") not in ("kv", "generic"):
            raise KeelsonError(f"{quoted(mount)} is not a KV engine, and no other kind is supported.")
        return Mount(mount, (reply.data.get("options") or {}).get("version") == "2")

    def _check(self, reply: VaultReply, verb: str, api_path: str) -> None:
        if reply.status == 403:
            capabilities = "create and update" if verb == "write" else verb
            raise KeelsonError(
                f"{self._client.name} forbids us to {verb} {quoted(api_path, 200)} (403). "
                f"Grant {capabilities} on that path in our policy."
            )
        if reply.is_too_large:
            raise KeelsonError(
                f"The secret at {quoted(api_path, 200)} is larger than {self._client.name} takes, "
                "which by default is 1 MiB. Split it, or raise its max_entry_size and max_json_string_value_length."
            )
        if reply.status not in (200, 204):
            raise KeelsonError(
                f"{self._client.name} failed to {verb} {quoted(api_path, 200)} ({reply.status}). Check its log."
            )


def _refuse_deleted(path: str, reply: VaultReply) -> None:
    metadata = reply.data.get("metadata")
    if not isinstance(metadata, dict) or not str(metadata.get("version")).isdecimal():
        return
    which = f"Version {metadata['version']} of {quoted(path)} in Vault"
    drop = "To drop it from a `recursive` read, use `vault kv metadata delete`."
    if metadata.get("destroyed"):
        raise KeelsonError(
            f"{which} was destroyed. Write a new one with `vault kv put`, or pin another `version`. {drop}"
        )
    raise KeelsonError(f"{which} was deleted. Bring it back with `vault kv undelete`, or pin another `version`. {drop}")
