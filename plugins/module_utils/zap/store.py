"""The KMS's List and Get: their requests, and what their replies mean."""

from __future__ import annotations

import base64
import json
from typing import Any, NamedTuple

from ..core.errors import KeelsonError
from ..core.outcomes import quoted
from .wire import Call, Opcode, Reply, Status, encode_body


class Entry(NamedTuple):
    """Where the KMS keeps one value."""

    path: str
    env: str
    name: str


def list_call(path: str, env: str) -> Call:
    return Call(Opcode.LIST, encode_body({"env": env, "path": path}))


def get_call(entry: Entry) -> Call:
    return Call(Opcode.GET, encode_body({"env": entry.env, "name": entry.name, "path": entry.path}))


def place(path: str, env: str) -> str:
    return f"path {quoted(path)} in env {quoted(env)}"


def parse_list(reply: Reply, path: str, env: str) -> list[Entry]:
    """The entries at exactly this path, once each. Older servers send `names`, newer ones a whole subtree."""
    body = _decoded(reply)
    if reply.status != Status.OK:
        raise _refusal(reply.status, body, f"list {place(path, env)}")
    if body.get("truncated"):
        raise KeelsonError(f"The KMS cut its listing of {place(path, env)} short. Name the wanted `keys`.")
    try:
        rows = body["secrets" if "secrets" in body else "names"]
        if not isinstance(rows, (list, type(None))):
            raise TypeError
        if "secrets" in body:
            entries = [Entry(row["path"], row["env"], row["name"]) for row in rows or ()]
        else:
            entries = [Entry(path, env, name) for name in rows or ()]
        if not all(isinstance(part, str) for entry in entries for part in entry):
            raise TypeError
    except (KeyError, TypeError):
        raise KeelsonError(f"The KMS sent a malformed listing of {place(path, env)}. Check its log.") from None
    here = [entry for entry in dict.fromkeys(entries) if entry.env == env and entry.path.strip("/") == path.strip("/")]
    if len({entry.name for entry in here}) < len(here):
        raise KeelsonError(f"The KMS lists one name under two spellings of {place(path, env)}. Delete one.")
    return here


def parse_value(reply: Reply, entry: Entry) -> bytes | None:
    """The value, or None if the KMS has none."""
    if reply.status == Status.NOT_FOUND:
        return None
    body = _decoded(reply)
    if reply.status != Status.OK:
        raise _refusal(reply.status, body, f"read {quoted(entry.name)} at {place(entry.path, entry.env)}")
    try:
        return base64.b64decode(body["value"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise KeelsonError(f"The KMS sent a malformed value for {quoted(entry.name)}. Check its log.") from None


def _decoded(reply: Reply) -> dict[str, Any]:
    try:
        body = json.loads(reply.body)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _refusal(status: int, body: dict[str, Any], attempt: str) -> KeelsonError:
    """The server's own text is never passed on, since a store's error could quote a value."""
    if status != Status.FORBIDDEN:
        return KeelsonError(f"The KMS failed to {attempt} (status {status}). Check its log.")
    if "unsupported version 0" in str(body.get("error")):
        return KeelsonError("The KMS accepts only signed requests, and this release speaks the plain protocol alone.")
    return KeelsonError(f"The KMS forbids us to {attempt}. Grant `read` on it to our `node_id` in the KMS's ACL.")
