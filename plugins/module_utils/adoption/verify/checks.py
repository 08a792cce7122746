"""Lists the checks of a proof, in the order in which their failures are reported."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..model import Failure
from . import application_checks, baseline_checks, object_checks, observation_checks
from .evidence import Case


@dataclass(frozen=True)
class Check:
    """One check of an observation against its contract."""

    id: str  # Receipts record this, so it never changes.
    since_version: int  # An observation of an earlier format lacks the evidence for it.
    run: Callable[[Case], Iterator[Failure]]


CHECKS = (
    Check("freshness", 1, observation_checks.freshness),
    Check("clocks", 1, observation_checks.clocks),
    Check("cluster", 1, observation_checks.cluster),
    Check("tracking", 1, observation_checks.tracking),
    Check("application", 1, application_checks.application),
    Check("sources", 1, application_checks.sources),
    Check("automation", 1, application_checks.automation),
    Check("settled", 1, application_checks.settled),
    Check("last_sync", 1, application_checks.last_sync),
    Check("proving_period", 1, application_checks.proving_period),
    Check("resource_set", 1, application_checks.resource_set),
    Check("readiness", 1, object_checks.readiness),
    Check("comparison", 1, object_checks.comparison),
    Check("hooks", 1, object_checks.hooks),
    Check("public_health", 1, observation_checks.public_health),
    Check("same_contract", 2, observation_checks.same_contract),
    Check("sync_marks", 2, application_checks.sync_marks),
    Check("current_status", 2, application_checks.current_status),
    Check("source_settings", 2, application_checks.source_settings),
    Check("rendered_set", 2, object_checks.rendered_set),
    Check("every_object", 2, object_checks.every_object),
    Check("live_only_fields", 2, object_checks.live_only_fields),
    Check("rollouts", 2, object_checks.rollouts),
    Check("continuity", 2, object_checks.continuity),
    Check("baseline", 2, baseline_checks.baseline),
    Check("content", 3, baseline_checks.content),
    Check("namespace", 4, baseline_checks.namespace),
    Check("rehearsal", 4, baseline_checks.rehearsal),
)
