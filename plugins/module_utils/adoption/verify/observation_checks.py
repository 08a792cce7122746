"""Checks that an observation is recent, and of the right cluster, and contract."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Failure
from .evidence import Case, equal, unless

_CLOCK_SKEW = 5


def freshness(case: Case) -> Iterator[Failure]:
    age = (case.now - case.seen["captured_at"].time()).total_seconds()
    yield from unless("OBSERVATION_STALE", "", {"captured_at": 0 <= age <= case.contract.maximum_age})


def clocks(case: Case) -> Iterator[Failure]:
    gap = (case.seen["captured_at"].time() - case.seen["metadata_captured_at"].time()).total_seconds()
    yield from unless("CLOCK_SKEW", "", {"metadata_captured_at": -_CLOCK_SKEW <= gap <= case.contract.maximum_age})


def cluster(case: Case) -> Iterator[Failure]:
    wanted = {"estate_ip": case.contract.estate_ip, "cluster_uid": case.contract.cluster_uid}
    yield from unless(
        "CLUSTER_MISMATCH", "", equal(case.seen, **{key: value for key, value in wanted.items() if value})
    )


def tracking(case: Case) -> Iterator[Failure]:
    contract = case.contract
    wanted = {"method": contract.tracking_method, "installation_id_absent": not contract.installation_id}
    wanted.update({"controller_version": contract.controller_version} if contract.controller_version else {})
    wanted.update({"installation_id": contract.installation_id} if contract.installation_id else {})
    yield from unless("TRACKING_MISMATCH", "", equal(case.seen["tracking_settings"], **wanted))


def same_contract(case: Case) -> Iterator[Failure]:
    """Checks that the observation was made for this contract, which decided what was compared and what was ignored."""
    yield from unless("OBSERVATION_INSUFFICIENT", "", equal(case.seen, contract_sha256=case.contract.sha256))


def public_health(case: Case) -> Iterator[Failure]:
    if case.contract.health_url:
        yield from unless(
            "HEALTH_FAILED", "", equal(case.seen, public_health={"url": case.contract.health_url, "status": 200})
        )
