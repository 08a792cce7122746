"""Marks a workload from our restart until that is seen to have ended, so that no later run overlooks a stall."""

from __future__ import annotations

import hashlib
import json
import re
import time

from ...core.errors import KeelsonError
from ...kube.resources import Object
from ...kube.rollouts import has_old_pods, has_stalled
from ..targets.marks import RESTARTED_ANNOTATION, record_in, with_record


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def with_restart_begun(workload: Object, template: Object) -> Object:
    """`template` is the pod template as admission leaves it. The generation serves where that differs each time."""
    generation = str(workload["metadata"]["generation"] + 1)
    mark = {"template": digest_of(template), "generation": generation, "at": f"{time.time():.3f}"}
    return with_record(workload, RESTARTED_ANNOTATION, mark)


def with_restart_ended(workload: Object) -> Object:
    return with_record(workload, RESTARTED_ANNOTATION, {})


def age_of_restart(workload: Object) -> float | None:
    """Returns the seconds since our unfinished restart began. Someone's later change to the pods ends it."""
    try:
        mark = record_in(workload, RESTARTED_ANNOTATION)
    except KeelsonError:  # A damaged mark says nothing, and the next restart replaces it.
        return None
    is_untouched = mark.get("generation") == str(workload["metadata"]["generation"])
    if not is_untouched and mark.get("template") != digest_of(workload["spec"]["template"]):
        return None
    if re.fullmatch(r"[0-9]+\.[0-9]+", mark.get("at", "")):
        return max(0.0, time.time() - float(mark["at"]))
    # Release 0.2.0 noted no time, and left its mark after the end.
    return float("inf") if has_old_pods(workload) or has_stalled(workload) else None
