"""Watches the resources and the namespaces, and asks for a pass when one of them has really changed."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from threading import Event

from ...core.errors import KeelsonError
from ...kube.client import KubeClient
from ...kube.discovery import Discovery
from ...kube.errors import NotServedError
from ...kube.resources import Object

_WATCH_SECONDS = 300
_AFTER_A_FAULT_SECONDS = 2
_FOR_A_MISSING_KIND_SECONDS = 60


def watch_for_changes(
    connect: Callable[[], AbstractContextManager[KubeClient]], group: str, kind: str, due: Event, stopped: Event
) -> None:
    """Runs until it is stopped. A change that it misses is found by the next regular pass."""
    seen: dict[str, str] = {}
    pause = 0.0
    while not stopped.wait(pause):
        pause = _AFTER_A_FAULT_SECONDS
        with suppress(KeelsonError), connect() as client:
            try:
                resource, _is_namespaced = Discovery(client).find_in_group(group, kind)
            except NotServedError:
                pause = _FOR_A_MISSING_KIND_SECONDS
                continue
            for event in client.watch(resource, "", _WATCH_SECONDS):
                if note_event(event, seen):
                    due.set()


def note_event(event: Object, seen: dict[str, str]) -> bool:
    """Returns whether a pass could now end differently. Our own writes of a status must not cause one."""
    metadata = event["object"]["metadata"]
    if event["type"] == "DELETED":
        seen.pop(metadata["uid"], None)
        return True
    state = json.dumps([metadata.get(name) for name in ("generation", "labels", "deletionTimestamp")], sort_keys=True)
    is_changed = seen.get(metadata["uid"]) != state
    seen[metadata["uid"]] = state
    return is_changed
