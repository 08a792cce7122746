"""Notes on a target where its data came from, so that a change can say what it replaces."""

from __future__ import annotations

from collections.abc import Mapping

from ...core.errors import KeelsonError
from ...core.text import quoted
from ...kube.resources import Object, annotations_of
from ..declare.sources import Source
from ..settings import SyncSettings
from . import marks


def with_versions(obj: Object, versions: Mapping[str, int], *, keeps_others: bool) -> tuple[Object, list[str]]:
    """Returns an object whose data changes with the store's versions noted, and a reason for each that moved."""
    before = marks.record_in(obj, marks.VERSIONS_ANNOTATION)
    after = {path: str(version) for path, version in versions.items()}
    reasons = []
    for path, version in after.items():
        if before.get(path) != version:
            former = f", was {before[path]}" if before.get(path, "").isdecimal() else ""
            reasons.append(f"version {version} of {path}{former}")
    return marks.with_record(obj, marks.VERSIONS_ANNOTATION, {**before, **after} if keeps_others else after), reasons


def with_former_path(obj: Object, live: Object, source: Source, settings: SyncSettings) -> Object:
    """Notes the path that an entry has left, and refuses to go straight back, as two tasks in turn would."""
    if source.origin or not marks.came_from_another_path(live, source):
        return obj
    annotations = annotations_of(live)
    last_path = annotations[marks.PATH_ANNOTATION]
    is_going_back = annotations.get(marks.FORMER_PATH_ANNOTATION) == marks.path_mark(source)
    if is_going_back and not settings.take_over.covers(source.target.path):
        raise KeelsonError(
            f"It was synced from this path, and then from {quoted(last_path)}, so two tasks may be overwriting each "
            f"other. Keep one of them. To move it back, add {source.target.path} to `take_over` for one run."
        )
    marked = {**annotations_of(obj), marks.FORMER_PATH_ANNOTATION: last_path}
    return {**obj, "metadata": {**obj["metadata"], "annotations": marked}}
