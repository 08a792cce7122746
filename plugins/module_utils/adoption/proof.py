"""Runs one proof, from a task's options to its answer. Clusters are read through a function, which may run
elsewhere.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from ..core.document import MalformedError, Node
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..core.results import within
from ..kube.resources import Object
from .contract import Contract, parse_contract
from .observe.health import check_health
from .options import path_in, repositories_in
from .render.sources import render
from .storage import load_document, save_documents
from .verify.codes import Failure
from .verify.evidence import per_source
from .verify.verdict import OBSERVATION_VERSION, Proof, seal_of, unverified, verify

ReadCluster = Callable[[Object], Object]

_BASELINE_VERSION = 1
_FAILURE_BYTES = 500_000
_FAILURES_IN_MESSAGE = 20


def prove(params: Mapping[str, Any], read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    warnings: list[str] = []

    def read_facts(request: dict[str, Any]) -> dict[str, Any]:
        """The connection's warnings are for the user, and are no part of the evidence."""
        facts = read_cluster(request)
        warnings.extend(facts.pop("warnings"))
        return facts

    job = _take_baseline if params["take_baseline"] else _prove
    return replace(job(params, read_facts, check_mode=check_mode), warnings=tuple(warnings))


def _prove(params: Mapping[str, Any], read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    replayed_at = Node(params["at"], ("`at`",)).time() if params["at"] is not None else None
    observation, code = None, "CONTRACT_INVALID"
    try:
        contract = _contract(params)
        code = "OBSERVATION_MALFORMED" if params["observation_file"] else "COLLECTION_FAILED"
        if params["observation_file"]:
            observation = load_document(path_in(params, "observation_file"))
        else:
            observation = _collect(contract, params, read_cluster)
        proof = verify(contract, observation, replayed_at or _now(), params["signing_key"])
    except KeelsonError as error:
        fields = (error.path,) if isinstance(error, MalformedError) and error.path else ()
        proof = unverified([Failure(code, fields=fields, detail=str(error))])
    receipt = {**proof.receipt, "offline": bool(params["observation_file"]), "replayed": replayed_at is not None}
    wanted = (("save_observation", observation), ("save_receipt", receipt))
    files = [(path_in(params, name), document) for name, document in wanted if params[name] and document is not None]
    if not check_mode:
        save_documents(files)
    return Answer(
        _values(proof, receipt), failure=_message(proof) if params["fail_unverified"] else None, changed=bool(files)
    )


def _now() -> datetime:
    return datetime.now(timezone.utc)


def _contract(params: Mapping[str, Any]) -> Contract:
    return parse_contract(
        load_document(path_in(params, "contract_file")) if params["contract_file"] else params["contract"]
    )


def _baseline(params: Mapping[str, Any]) -> Object:
    baseline = load_document(path_in(params, "baseline_file"))
    if not (isinstance(baseline, dict) and baseline.get("version") == _BASELINE_VERSION):
        raise KeelsonError(f"`baseline_file` is not a baseline of version {_BASELINE_VERSION}.")
    return baseline


def _collect(contract: Contract, params: Mapping[str, Any], read_cluster: ReadCluster) -> Object:
    baseline = _baseline(params) if params["baseline_file"] else None
    sources = contract.sources
    rendered = render(sources, contract.application, contract.destination.get("namespace", ""), repositories_in(params))
    found = read_cluster({"contract": contract.document, "objects": rendered.objects})
    pins = {**per_source("revision", [s.revision for s in sources]), **per_source("path", [s.path for s in sources])}
    observation = {
        "version": OBSERVATION_VERSION,
        **found,
        "contract_sha256": contract.sha256,
        "pinned_render_diff": {**found["pinned_render_diff"], **pins, "render_sha256": rendered.sha256},
        "baseline": baseline,
        "public_health": check_health(contract.health_url) if contract.health_url else None,
        "captured_at": _now().isoformat(),
    }
    return {**observation, "seal": seal_of(observation, params["signing_key"])}


def _take_baseline(params: Mapping[str, Any], read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    """Saves a baseline. An existing one is kept, since one that is taken after the sync would prove nothing."""
    contract, path = _contract(params), path_in(params, "baseline_file")
    if path.exists():
        _baseline(params)
        return Answer({})
    baseline = {"version": _BASELINE_VERSION, **read_cluster({"contract": contract.document})}
    if not check_mode:
        save_documents([(path, baseline)])
    return Answer({}, changed=True)


def _values(proof: Proof, receipt: Object) -> Object:
    shown = within(_FAILURE_BYTES, (failure.row() for failure in proof.failures))
    return {
        "verified": not proof.failures,
        "receipt": receipt,
        "failures": shown,
        "failures_omitted": len(proof.failures) - len(shown),
        "can_succeed_at": proof.can_succeed_at,
    }


def _message(proof: Proof) -> str | None:
    rest = len(proof.failures) - _FAILURES_IN_MESSAGE
    lines = [str(failure) for failure in proof.failures[:_FAILURES_IN_MESSAGE]]
    if rest > 0:
        lines.append(f"{rest} more are in `failures`.")
    return "\n".join(["The adoption is not proven.", *lines]) if lines else None
