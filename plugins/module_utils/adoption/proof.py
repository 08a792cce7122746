"""Runs one proof, from a task's options to its answer. Clusters are read through a function, which may run
elsewhere.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from ..core.document import MalformedError, Node
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..kube.resources import Object
from .baseline import ReadCluster, digest_key_of, load_baseline, render_for, summary_of, take_baseline
from .contract import Contract, parse_contract
from .observe.health import check_health
from .options import path_in
from .storage import load_document, save_documents
from .verify.codes import Failure, failure_values, summarise
from .verify.evidence import per_source
from .verify.verdict import OBSERVATION_VERSION, seal_of, unverified, verify


def prove(params: Mapping[str, Any], read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    warnings: list[str] = []

    def read_facts(request: dict[str, Any]) -> dict[str, Any]:
        """The connection's warnings are for the user, and are no part of the evidence."""
        facts = read_cluster(request)
        warnings.extend(facts.pop("warnings"))
        return facts

    if params["take_baseline"]:
        answer = take_baseline(_contract(params), params, read_facts, check_mode=check_mode)
    else:
        answer = _prove(params, read_facts, check_mode=check_mode)
    return replace(answer, warnings=(*warnings, *answer.warnings))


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
    values = {
        "verified": not proof.failures,
        "receipt": receipt,
        **failure_values(proof.failures),
        "can_succeed_at": proof.can_succeed_at,
    }
    message = summarise("The adoption is not proven.", proof.failures)
    return Answer(values, failure=message if params["fail_unverified"] else None, changed=bool(files))


def _now() -> datetime:
    return datetime.now(timezone.utc)


def _contract(params: Mapping[str, Any]) -> Contract:
    return parse_contract(
        load_document(path_in(params, "contract_file")) if params["contract_file"] else params["contract"]
    )


def _collect(contract: Contract, params: Mapping[str, Any], read_cluster: ReadCluster) -> Object:
    baseline = load_baseline(path_in(params, "baseline_file")) if params["baseline_file"] else None
    sources = contract.sources
    rendered = render_for(contract, params, read_cluster)
    found = read_cluster(
        {
            "for": "observation",
            "contract": contract.document,
            "objects": rendered.objects,
            "baseline": baseline,
            "digest_key": digest_key_of(baseline, params["signing_key"]),
        }
    )
    pins = {**per_source("revision", [s.revision for s in sources]), **per_source("path", [s.path for s in sources])}
    observation = {
        "version": OBSERVATION_VERSION,
        **found,
        "contract_sha256": contract.sha256,
        "pinned_render_diff": {**found["pinned_render_diff"], **pins, "render_sha256": rendered.sha256},
        "baseline": summary_of(baseline),
        "public_health": check_health(contract.health_url) if contract.health_url else None,
        "captured_at": _now().isoformat(),
    }
    return {**observation, "seal": seal_of(observation, params["signing_key"])}
