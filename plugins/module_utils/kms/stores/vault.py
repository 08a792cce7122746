"""Presents Vault and OpenBao as a store. A path is one secret, whose keys are read and written together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Optional

from ...core import exact_json
from ...core.errors import KeelsonError, attempt, or_raise
from ...core.text import quoted
from ...core.threads import each, map_catching_errors
from ...vault.client import VaultClient
from ...vault.kv import KeyValue, Secret, checked_path, path_below
from ...vault.options import VaultConnection
from .base import MAX_KEYS, ROTATIONS_FOLDER, Fetched, Scope, Snapshot

PathAndVersion = tuple[str, Optional[int]]
Secrets = Mapping[PathAndVersion, "Secret | KeelsonError | None"]


@dataclass(frozen=True)
class VaultStore:
    connection: VaultConnection

    @property
    def server(self) -> str:
        return self.connection.address

    def checked(self, scope: Scope) -> Scope:
        if scope.version is not None and scope.version < 1:
            raise KeelsonError("`version` counts from 1. Leave it out to read the newest.")
        if scope.version is not None and scope.recursive:
            raise KeelsonError("`version` pins one secret, so it cannot go with `recursive`. Keep one.")
        return replace(scope, path=checked_path(scope.path), env="")

    def check_value(self, name: str, value: bytes) -> None:
        try:
            value.decode()
        except UnicodeError:
            raise KeelsonError(
                f"The value of {quoted(name)} is binary, and Vault holds only text. "
                "Store its base64, and decode that with b64dec in a template."
            ) from None

    def label(self, scope: Scope) -> str:
        return f"vault:{scope.path}"

    def connect(self) -> VaultSession:
        return VaultSession(VaultClient(self.connection))


class VaultSession:
    def __init__(self, client: VaultClient) -> None:
        self._client = client
        self._engine = KeyValue(client)

    def fetch(self, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
        paths = {scope: attempt(self._paths_of, scope) for scope in scopes}
        wanted: dict[PathAndVersion, None] = {}
        for scope, some in paths.items():
            if not isinstance(some, KeelsonError):
                wanted.update(dict.fromkeys((path, scope.version) for path in some))
        secrets = map_catching_errors(lambda which: self._engine.read(*which), wanted)
        return {scope: attempt(_assemble, scope, paths[scope], secrets) for scope in scopes}

    def read(self, scope: Scope) -> Snapshot:
        names = scope.keys or ()
        secret = attempt(self._read_to_write, scope)
        if isinstance(secret, KeelsonError):
            return Snapshot(dict.fromkeys(names, secret), secret)
        secret = secret or Secret({})
        held = {name: attempt(_as_bytes, name, secret.data[name]) for name in names if name in secret.data}
        return Snapshot({name: held.get(name) for name in names}, secret)

    def write(self, scope: Scope, snapshot: Snapshot, changes: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        old: Secret | KeelsonError = snapshot.basis
        if isinstance(old, KeelsonError):  # The other names at this path are unknown, and a write would drop them.
            return dict.fromkeys(changes, old)
        data = {name: value for name, value in old.data.items() if name not in changes}
        data.update({name: value.decode() for name, value in changes.items() if value is not None})
        error = attempt(self._engine.write, scope.path, data, old)
        return dict.fromkeys(changes, error) if error else {}

    def close(self) -> None:
        self._client.close()

    def _read_to_write(self, scope: Scope) -> Secret | None:
        """Refuses to create a secret at a path that was copied from a policy, where no reader would look for it."""
        secret = self._engine.read(scope.path, scope.version)
        mount = self._engine.mount_of(scope.path)
        is_api_path = mount.is_versioned and scope.path.startswith(f"{mount.path}/data/")
        if secret is None and is_api_path and not scope.path.endswith(ROTATIONS_FOLDER):
            raise KeelsonError(
                f"Vault holds nothing at path {quoted(scope.path)}. {_advice(scope)} "
                "If you do mean a folder named data, create the secret with `vault kv put` first."
            )
        return secret

    def _paths_of(self, scope: Scope) -> list[str]:
        """Returns the paths of the secrets that a scope covers."""
        if not scope.recursive:
            return [scope.path]
        is_mount = self._engine.mount_of(scope.path).path == scope.path
        paths = [] if is_mount else [scope.path]
        folders = [scope.path]
        seen = 0
        while folders:
            listings = zip(folders, each(self._engine.names_below, folders))
            entries = [(folder, name) for folder, names in listings for name in names if name != ROTATIONS_FOLDER]
            seen += len(entries)
            if seen > MAX_KEYS:
                raise KeelsonError(f"Vault holds more than {MAX_KEYS} paths below {quoted(scope.path)}. Read fewer.")
            folders = [path_below(folder, name) for folder, name in entries if name.endswith("/")]
            paths += [path_below(folder, name) for folder, name in entries if not name.endswith("/")]
        return paths


def _assemble(scope: Scope, paths: Sequence[str] | KeelsonError, secrets: Secrets) -> Fetched:
    found: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for path in or_raise(paths):
        secret = _secret_at(path, scope, secrets)
        for name in secret.data:
            if scope.keys is not None and name not in scope.keys:
                continue
            if name in found:
                raise KeelsonError(
                    f"Vault has {quoted(name)} at {quoted(origins[name])}, and again at {quoted(path)}. "
                    "Delete or rename one."
                )
            found[name], origins[name] = secret.data[name], path
    _check_names(scope, found)
    values = {name: _as_bytes(name, value) for name, value in found.items()}
    if scope.recursive:
        return Fetched(values, origins)
    version = _secret_at(scope.path, scope, secrets).version
    return Fetched(values, origins, versions={scope.path: version} if version else {}, is_atomic=True)


def _secret_at(path: str, scope: Scope, secrets: Secrets) -> Secret:
    secret = or_raise(secrets[path, scope.version])
    if secret is None and path != scope.path:
        raise KeelsonError(f"Vault lists {quoted(path)}, but holds nothing there. If it was just deleted, run again.")
    return secret or Secret({})


def _check_names(scope: Scope, found: Mapping[str, Any]) -> None:
    where = f"path {quoted(scope.path)}"
    if scope.version is not None:
        where = f"version {scope.version} of {where}"
    if scope.keys is not None:
        if missing := [name for name in scope.keys if name not in found]:
            raise KeelsonError(f"Vault has no {quoted(missing[0])} at {where}. {_advice(scope)}")
    elif not found:
        raise KeelsonError(f"Vault holds nothing at {where}. {_advice(scope)}")
    elif len(found) > MAX_KEYS:
        raise KeelsonError(f"Vault holds more than {MAX_KEYS} names at {where}. Name the wanted `keys`.")


def _advice(scope: Scope) -> str:
    if "data" in scope.path.split("/")[1:-1]:
        return "Write the path as for `vault kv get`, without the /data/ of policies and URLs."
    return "Check it with `vault kv get`."


def _as_bytes(name: str, value: Any) -> bytes:
    try:
        return exact_json.as_bytes(value)
    except ValueError:
        raise KeelsonError(f"The value of {quoted(name)} in Vault is nested too deeply, or is not text.") from None
