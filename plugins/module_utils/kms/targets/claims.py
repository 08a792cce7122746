"""Decides whether a source may touch what stands at its target."""

from __future__ import annotations

from dataclasses import dataclass

from ...core.errors import KeelsonError
from ...core.names import is_within
from ...core.outcomes import Ref
from ...core.text import listed, quoted
from ...kube.resources import Object
from ..declare.sources import Source
from ..settings import SyncSettings
from . import marks


@dataclass(frozen=True, repr=False)
class LiveTarget:
    """What the cluster holds for one target."""

    live: Object | None
    rival: Ref | None = None  # This other KMSSecret wrote it and still names it.
    namespace_phase: str | None = "Active"  # None if there is no such namespace


def check_claim(source: Source, found: LiveTarget, settings: SyncSettings) -> str | None:
    """Raises unless the source may write its target. Returns a reason if that changes the object's owner."""
    _check_pins(source, settings)
    live = found.live
    if live is None:
        _check_creation(source, found)
        return None
    if not source.absent:
        _check_not_being_deleted(live)
    if found.rival:
        raise KeelsonError(f"Both {source} and {found.rival} name it. Keep one source for each Secret.")
    if source.merge:
        if marks.is_ours(live):
            raise KeelsonError("All of it is synced from the store, which would undo a merge. Turn `merge` off.")
        return None
    return _check_owner(live, source, settings)


def _check_owner(live: Object, source: Source, settings: SyncSettings) -> str | None:
    if marks.is_ours(live):
        problem = _why_not_this_sources(live, source, settings.set_name)
        if problem is None:
            return None
    elif marks.is_the_operators(live) and not source.absent:
        return "taken over from the operator"
    else:
        problem = "It exists and is not ours"
    if not settings.take_over.covers(source.target.path):
        deed = "delete it" if source.absent else "replace its data"
        raise KeelsonError(f"{problem}. Set `take_over` to {deed}, or choose another name.")
    return "taken over"


def _why_not_this_sources(live: Object, source: Source, own_set: str) -> str | None:
    """Says why an object with our marks is not this source's to change."""
    # A copy that goes on being synced from its path is ours, as after a restore into another namespace.
    if marks.is_a_copy(live, source.target) and (source.absent or marks.came_from_another_path(live, source)):
        return "It is someone else's copy of one of ours"
    set_name = marks.inline_set(live)
    if set_name is None or (not source.origin and set_name in ("", own_set)):
        return None
    return f"It was declared in {f'the set {set_name}' if set_name else '`secrets`'}, and now {source} names it"


def _check_pins(source: Source, settings: SyncSettings) -> None:
    """An emergency is to replace a value, and a pin would keep the one that has leaked."""
    if not settings.is_emergency or settings.allow_pinned.covers(source.target.path):
        return
    for scope in source.scopes:
        if scope.version is not None and is_within(scope.path, settings.only_path or ""):
            raise KeelsonError(
                f"It is pinned to version {scope.version} of {quoted(scope.path)}, so no new value would reach it. "
                f"Remove its `version`, or add {source.target.path} to `allow_pinned`."
            )


def _check_not_being_deleted(live: Object) -> None:
    if live["metadata"].get("deletionTimestamp"):
        held_by = listed(live["metadata"].get("finalizers") or ())
        raise KeelsonError(f"It is being deleted, and waits for the finalizers {held_by}. Run again once it is gone.")


def _check_creation(source: Source, found: LiveTarget) -> None:
    if source.absent:
        return
    if source.merge:
        raise KeelsonError("It does not exist, so there is nothing to merge into. Have its owner create it first.")
    if found.namespace_phase == "Terminating":
        raise KeelsonError(f"Namespace {source.target.namespace} is being deleted.")
