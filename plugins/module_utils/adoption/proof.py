"""Runs one proof, from a task's options to its answer. Clusters are read through a function, which may run
elsewhere.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone
from typing import Any, cast

from ..core.document import MalformedError
from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..kube.resources import Object
from .baseline import ReadCluster, digest_key_of, load_baseline, render_for, summary_of, take_baseline
from .contract import Contract, parse_contract
from .model import ClusterEvidence, Failure, Observation, per_source
from .observe.health import check_health
from .options import ProofOptions
from .storage import load_document, save_documents
from .verify.codes import failure_values, summarise
from .verify.verdict import OBSERVATION_VERSION, Proof, seal_of, unverified, verify


def prove(options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    warnings: list[str] = []

    def read_facts(request: dict[str, Any]) -> dict[str, Any]:
        """The connection's warnings are for the user, and are no part of the evidence."""
        facts = read_cluster(request)
        warnings.extend(facts.pop("warnings"))
        return facts

    if options.take_baseline and options.baseline_file:
        answer = take_baseline(_contract(options), options.baseline_file, options, read_facts, check_mode=check_mode)
    else:
        answer = _prove(options, read_facts, check_mode=check_mode)
    return replace(answer, warnings=(*warnings, *answer.warnings))


def _prove(options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    observation, proof = _judge(options, read_cluster)
    receipt = {**proof.receipt, "offline": bool(options.observation_file), "replayed": bool(options.replayed_at)}
    documents = ((options.save_observation, observation), (options.save_receipt, receipt))
    files = [(path, document) for path, document in documents if path and document is not None]
    if not check_mode:
        save_documents(files)
    values = {
        "verified": not proof.failures,
        "receipt": receipt,
        **failure_values(proof.failures),
        "can_succeed_at": proof.can_succeed_at,
    }
    message = summarise("The adoption is not proven.", proof.failures)
    return Answer(values, failure=message if options.fail_unverified else None, changed=bool(files))


def _judge(options: ProofOptions, read_cluster: ReadCluster) -> tuple[object, Proof]:
    """Returns the observation, if there is one, and the verdict on it."""
    observation, code = None, "CONTRACT_INVALID"
    try:
        contract = _contract(options)
        if options.observation_file:
            code = "OBSERVATION_MALFORMED"
            observation = load_document(options.observation_file)
        else:
            code = "COLLECTION_FAILED"
            observation = _collect(contract, options, read_cluster)
        return observation, verify(contract, observation, options.replayed_at or _now(), options.signing_key)
    except KeelsonError as error:
        fields = (error.path,) if isinstance(error, MalformedError) and error.path else ()
        return observation, unverified([Failure(code, fields=fields, detail=str(error))])


def _now() -> datetime:
    return datetime.now(timezone.utc)


def _contract(options: ProofOptions) -> Contract:
    return parse_contract(load_document(options.contract_file) if options.contract_file else options.contract)


def _collect(contract: Contract, options: ProofOptions, read_cluster: ReadCluster) -> Object:
    baseline = load_baseline(options.baseline_file) if options.baseline_file else None
    sources = contract.sources
    rendered = render_for(contract, options, read_cluster)
    found = read_cluster(
        {
            "for": "observation",
            "contract": contract.document,
            "objects": rendered.objects,
            "baseline": baseline,
            "digest_key": digest_key_of(baseline, options.signing_key),
        }
    )
    pins = {**per_source("revision", [s.revision for s in sources]), **per_source("path", [s.path for s in sources])}
    observation: Observation = {
        "version": OBSERVATION_VERSION,
        **cast(ClusterEvidence, found),
        "contract_sha256": contract.sha256,
        "pinned_render_diff": {**found["pinned_render_diff"], **pins, "render_sha256": rendered.sha256},
        "baseline": summary_of(baseline),
        "public_health": check_health(contract.health_url) if contract.health_url else None,
        "captured_at": _now().isoformat(),
    }
    return {**observation, "seal": seal_of(observation, options.signing_key)}
