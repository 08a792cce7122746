"""Gives the verdict, as a pure function of a contract, an observation and a time."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from ...core.document import MalformedError, Node
from ..contract import Contract
from ..digests import canonical, sha256_of
from ..model import Failure, per_source
from .application_checks import proven_seconds
from .baseline_checks import not_covered
from .checks import CHECKS
from .evidence import Case

OBSERVATION_VERSION = 4
_RECEIPT_VERSION = "argocd-workload-adoption-proof/v1"


@dataclass(frozen=True)
class Proof:
    receipt: Mapping[str, Any]
    failures: Sequence[Failure] = ()
    can_succeed_at: str | None = None


def unverified(failures: Sequence[Failure], can_succeed_at: str | None = None) -> Proof:
    receipt = {"schema_version": _RECEIPT_VERSION, "status": "unverified", "error": "The adoption is not proven."}
    codes = sorted({failure.code for failure in failures})
    return Proof({**receipt, "failure_codes": codes, "native_mutation": False}, failures, can_succeed_at)


def seal_of(observation: Mapping[str, Any], key: str | None) -> str:
    """Computes an observation's seal. Without a key it shows an edit, but anyone can make it anew."""
    content = canonical({name: value for name, value in observation.items() if name != "seal"})
    if key:
        return "hmac-sha256:" + hmac.new(key.encode(), content, hashlib.sha256).hexdigest()
    return "sha256:" + hashlib.sha256(content).hexdigest()


def verify(contract: Contract, observation: object, now: datetime, key: str | None = None) -> Proof:
    case = Case(contract, Node(observation), now)
    try:
        failures = list(_admissibility(case, key))
    except MalformedError as error:
        return unverified([_malformed(error)])
    if case.version == 1 and failures:
        return unverified(failures)
    failures.extend(_run_checks(case))
    if not failures:
        try:
            return Proof(_receipt(case, is_signed=bool(key)))
        except MalformedError as error:
            return unverified([_malformed(error)])
    failures = _merged(failures)
    if [failure.code for failure in failures] != ["PROVING_PERIOD_INCOMPLETE"]:
        return unverified(failures)
    end = case.adoption["finishedAt"].time() + timedelta(seconds=contract.proving_seconds)
    ready_at = end.astimezone(timezone.utc).isoformat()
    return unverified([failures[0]._replace(detail=f"Nothing else fails, so it can succeed at {ready_at}.")], ready_at)


def _run_checks(case: Case) -> Iterator[Failure]:
    for check in CHECKS:
        try:
            if check.since_version <= case.version:
                yield from check.run(case)
        except MalformedError as error:
            yield _malformed(error)


def _admissibility(case: Case, key: str | None) -> Iterator[Failure]:
    if case.version == 1:
        if key or not case.contract.is_format_1 or case.contract.tracking_method != "annotation":
            yield Failure("OBSERVATION_INSUFFICIENT", fields=("version",), detail="It is of format 1, with no seal.")
        return
    if case.seen["version"].value not in (2, 3, OBSERVATION_VERSION):
        raise case.seen["version"].error(f"must be 2, 3 or {OBSERVATION_VERSION}; a later release may have written it")
    expected = seal_of(case.seen.require(dict), key).encode()
    is_intact = hmac.compare_digest(canonical(case.seen["seal"].require(str))[1:-1], expected)
    if not is_intact or (case.contract.require_signature and not key):
        yield Failure("OBSERVATION_ALTERED", fields=("seal",))


def _malformed(error: MalformedError) -> Failure:
    return Failure("OBSERVATION_MALFORMED", fields=(error.path,) if error.path else (), detail=str(error))


def _merged(failures: Sequence[Failure]) -> list[Failure]:
    """Keeps one failure for each code and object. A DRIFT that names no object gives way to those that do."""
    fields: dict[Failure, dict[str, None]] = {}
    for failure in failures:
        fields.setdefault(failure._replace(fields=()), {}).update(dict.fromkeys(failure.fields))
    if any(failure.code in ("DRIFT", "OBJECT_MISSING") and failure.object for failure in fields):
        fields.pop(Failure("DRIFT"), None)
    return [failure._replace(fields=tuple(paths)) for failure, paths in fields.items()]


def _receipt(case: Case, *, is_signed: bool) -> dict[str, Any]:
    contract, seen = case.contract, case.seen
    return {
        "schema_version": _RECEIPT_VERSION,
        "status": "verified",
        "application": contract.application,
        **per_source("revision", [source.revision for source in contract.sources]),
        "captured_at": seen["captured_at"].value,
        "verified_at": case.now.astimezone(timezone.utc).isoformat(),
        "proving_seconds": proven_seconds(case),
        "resource_count": len(contract.resources),
        "ready_count": len(contract.ready_checks),
        "manual_apply_prune_off": case.application.get("sync_strategy_apply").value is True,
        "hooks_skipped": list(contract.hooks),
        "hooks_absent": not seen["live_hooks"].value,
        "child_automation_enabled": False,
        "public_health_status": 200 if contract.health_url else None,
        "native_mutation": False,
        "contract_sha256": contract.sha256,
        "observation_sha256": sha256_of(seen.value),
        "relaxations": contract.relaxations,
        **_gaps(case),
        "baseline_compared": case.version > 1 and seen["baseline"].value is not None,
        "signed": is_signed,
    }


def _gaps(case: Case) -> dict[str, list[str]]:
    if case.version == 1:  # Such a receipt stays as it was first issued, and lists the baseline among the rest.
        return {"checks_not_made": [*(check.id for check in CHECKS if check.since_version == 2), "seal"]}
    return {"checks_not_made": [] if case.has_content_baseline else ["content"], "not_covered": list(not_covered(case))}
