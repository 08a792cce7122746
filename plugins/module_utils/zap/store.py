"""Words the KMS's requests, and reads its replies."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

from ..core.errors import KeelsonError
from ..core.names import is_within
from ..core.text import quoted
from .wire import Call, Opcode, Reply, ReplyStatus, encode_body


class Entry(NamedTuple):
    """Where the KMS keeps one value."""

    path: str
    env: str
    name: str

    def __str__(self) -> str:
        return f"{quoted(self.name)} at {place(self.path, self.env)}"


class Listing(NamedTuple):
    entries: list[Entry]
    is_subtree: bool  # Older servers send the names at one path, newer ones all that lies below it too.


def list_call(path: str, env: str) -> Call:
    return Call(Opcode.LIST, encode_body({"env": env, "path": path}))


def get_call(entry: Entry) -> Call:
    return Call(Opcode.GET, encode_body(entry._asdict()))


def put_call(entry: Entry, value: bytes) -> Call:
    return Call(Opcode.PUT, encode_body({**entry._asdict(), "value": base64.b64encode(value).decode()}))


def delete_call(entry: Entry) -> Call:
    return Call(Opcode.DELETE, encode_body(entry._asdict()))


def place(path: str, env: str) -> str:
    return f"path {quoted(path)} in env {quoted(env)}"


def _listed_entries(body: Mapping[str, Any], path: str, env: str) -> list[Entry]:
    """Reads a listing in either form. Newer servers list a subtree as `secrets`, and older ones one path's `names`."""
    rows = body["secrets" if "secrets" in body else "names"]
    if rows is None:
        return []
    if not isinstance(rows, list):
        raise TypeError
    if "secrets" in body:
        entries = [Entry(row["path"], row["env"], row["name"]) for row in rows]
    else:
        entries = [Entry(path, env, name) for name in rows]
    for part in chain.from_iterable(entries):
        str.encode(part)  # This raises for anything but valid text, which is all that we can ask for.
    return entries


def parse_list(reply: Reply, path: str, env: str) -> Listing:
    body = _decoded(reply)
    if reply.status != ReplyStatus.OK:
        raise _refusal(reply, f"list {place(path, env)}")
    if body.get("truncated"):
        raise KeelsonError(f"The KMS cut its listing of {place(path, env)} short. Name the wanted `keys`.")
    try:
        entries = _listed_entries(body, path, env)
    except (KeyError, TypeError, UnicodeError):
        raise KeelsonError(f"The KMS sent a malformed listing of {place(path, env)}. Check its log.") from None
    wanted = [entry for entry in dict.fromkeys(entries) if entry.env == env and is_within(entry.path, path)]
    return Listing(wanted, "secrets" in body)


def parse_value(reply: Reply, entry: Entry) -> bytes | None:
    """Returns the value, or None if the KMS has none."""
    if reply.status == ReplyStatus.NOT_FOUND:
        return None
    if reply.status == ReplyStatus.ERROR:
        raise KeelsonError(
            f"The KMS failed to read {entry} (status 2). If the value was written over its HTTP API, it may be in a "
            "form that ZAP cannot read: write it again with keelson.cluster.kms_secret. Otherwise check the KMS's log."
        )
    body = _decoded(reply)
    if reply.status != ReplyStatus.OK:
        raise _refusal(reply, f"read {entry}")
    try:
        return base64.b64decode(body["value"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise KeelsonError(f"The KMS sent a malformed value for {quoted(entry.name)}. Check its log.") from None


def check_written(reply: Reply, entry: Entry, *, deleting: bool) -> None:
    body = _decoded(reply)
    if not (
        (reply.status == ReplyStatus.OK and body.get("ok") is True)
        or (deleting and reply.status == ReplyStatus.NOT_FOUND)
    ):
        raise _refusal(reply, f"{'delete' if deleting else 'write'} {entry}")


def _decoded(reply: Reply) -> dict[str, Any]:
    try:
        body = json.loads(reply.body)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _refusal(reply: Reply, attempt: str) -> KeelsonError:
    """Words a refusal. The server's own text is never passed on, since a store's error could quote a value."""
    if reply.status != ReplyStatus.FORBIDDEN:
        return KeelsonError(f"The KMS failed to {attempt} (status {reply.status}). Check its log.")
    if b"path-outside-scope" in reply.body:
        return KeelsonError(
            f"The KMS forbids us to {attempt}: the path is outside our identity's scope. "
            "Add it to `scopes` in the file that KMS_CONSENSUS_FILE names, and restart the KMS."
        )
    return KeelsonError(f"The KMS forbids us to {attempt}. Grant that to our `node_id` in its ACL, or to our identity.")
