"""Writes cloudflared's credentials file, in a Secret or on a host."""

from __future__ import annotations

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...cloudflare.tunnels import TunnelToken
from ...core.errors import KeelsonError
from ...core.files import explain_os_errors
from ...core.outcomes import Action, Outcome, Ref
from ..spec.desired import Spec

NOT_COMPARED = "not compared, since this token may not read the tunnel's secret"


@dataclass(frozen=True, repr=False)
class TunnelCredentials:
    account_id: str
    tunnel_id: str
    token: TunnelToken | None  # None if there is no tunnel yet, or a dry run may not read it

    def content(self, **more: str) -> bytes:
        token = self.token or TunnelToken("")
        fields = {"AccountTag": self.account_id, "TunnelID": self.tunnel_id, "TunnelSecret": token.secret}
        return json.dumps({**fields, **({"Endpoint": token.endpoint} if token.endpoint else {}), **more}).encode()

    def are_in(self, content: bytes) -> bool:
        """Compares meaning, so that a file which another tool wrote is left as it is."""
        stored, wanted = _fields(content), _fields(self.content())
        keys = ["AccountTag", "TunnelID", *(["TunnelSecret", "Endpoint"] if self.token else [])]
        return all((stored.get(key) or None) == wanted.get(key) for key in keys)


@dataclass(frozen=True, repr=False)
class StoredFile:
    content: bytes
    is_exposed: bool


@dataclass(frozen=True, repr=False)
class FileStep:
    outcome: Outcome
    content: bytes = b""


def read_file(path: Path) -> StoredFile | None:
    with explain_os_errors("read", path):
        folder = next(parent for parent in path.parents if parent.exists())
        # This must show now, and not after the secret has been rotated.
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise KeelsonError(f"Cannot write {path}, since {folder} is no folder that we may write to.")
        if not path.exists():
            return None
        return StoredFile(path.read_bytes(), bool(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)))


def plan_file(spec: Spec, stored: StoredFile | None, credentials: TunnelCredentials) -> FileStep:
    ref = Ref("File", "", str(spec.credentials_file))
    content = credentials.content(TunnelName=spec.name)  # cloudflared ignores the name, and it tells us whose this is.
    if stored is None:
        outcome = Outcome(ref, Action.CREATED, ("missing",)) if spec.present else Outcome(ref, Action.UNCHANGED)
        return FileStep(outcome, content)
    fields = _fields(stored.content)
    is_ours = fields.get("TunnelID") == credentials.tunnel_id or fields.get("TunnelName") == spec.name
    if stored.content.strip() and not is_ours and not spec.policy.take_over.covers(ref.name):
        if not spec.present:
            return FileStep(Outcome(ref, Action.UNCHANGED, ("left alone, since it is not this tunnel's",)))
        raise KeelsonError(f"{ref.name} holds something else than this tunnel's credentials. Add it to `take_over`.")
    if not spec.present:
        return FileStep(Outcome(ref, Action.DELETED, ("no longer wanted",)))
    if not credentials.are_in(stored.content):
        return FileStep(Outcome(ref, Action.UPDATED, ("the credentials differ",)), content)
    if stored.is_exposed:
        return FileStep(Outcome(ref, Action.UPDATED, ("it is open to other users",)), content)
    return FileStep(Outcome(ref, Action.UNCHANGED, () if credentials.token else (NOT_COMPARED,)))


def _fields(content: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(content.decode())
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
