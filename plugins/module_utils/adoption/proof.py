"""Runs a proof, or a folder of them. Clusters are read through a function, which may run elsewhere."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, cast

from ..core.document import MalformedError
from ..core.errors import KeelsonError, attempt
from ..core.notices import Notice
from ..core.outcomes import Answer
from ..kube.resources import Object
from .baseline import (
    ReadCluster,
    answer_with_baseline,
    digest_key_of,
    load_baseline,
    render_for,
    summary_of,
    take_baseline,
)
from .contract import Contract, parse_contract
from .model import ClusterEvidence, Failure, Observation, per_source
from .observe.health import check_health
from .options import ProofOptions
from .storage import BASELINE_FILE, CONTRACT_FILE, OBSERVATION_FILE, RECEIPT_FILE, load_document, save_documents
from .table import Row, table_values
from .verify.codes import failure_values, summarise
from .verify.verdict import OBSERVATION_VERSION, Proof, seal_of, unverified, verify


def prove(options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    warnings: list[Notice] = []

    def read_facts(request: dict[str, Any]) -> dict[str, Any]:
        """The connection's warnings are for the user, and are no part of the evidence."""
        facts = read_cluster(request)
        warnings.extend(facts.pop("warnings"))
        return facts

    if options.take_baseline and options.baseline_file:
        contract = _contract(options)
        taken = take_baseline(contract, options.baseline_file, options, read_facts, check_mode=check_mode)
        answer = answer_with_baseline(taken, contract, options)
    elif options.folder:
        answer = _prove_folder(options.folder, options, read_facts, check_mode=check_mode)
    else:
        answer = _prove_one(options, read_facts, check_mode=check_mode)
    return replace(answer, warnings=(*warnings, *answer.warnings))


def _prove_one(options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    proof = _prove_and_save(options, read_cluster, check_mode=check_mode)
    contract = attempt(_contract, options)
    revisions = [] if isinstance(contract, KeelsonError) else contract.revisions
    values = {
        "verified": not proof.failures,
        "revisions": revisions,
        "receipt": proof.receipt,
        **failure_values(proof.failures),
        "can_succeed_at": proof.can_succeed_at,
    }
    about = f" Its contract pins {', '.join(revisions)}." if revisions else ""
    message = summarise(f"The adoption is not proven.{about}", proof.failures)
    return Answer(values, failure=message if options.fail_unverified else None, changed=bool(options.written_paths))


def _prove_folder(folder: Path, options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool) -> Answer:
    """Proves each Application that has a subfolder, and saves its receipt and its observation there."""
    subfolders = sorted({path.parent for name in (CONTRACT_FILE, BASELINE_FILE) for path in folder.glob(f"*/{name}")})
    if not subfolders:
        raise KeelsonError(f"{folder} has no subfolder with a {CONTRACT_FILE}. Fill it with draft_adoptions first.")
    rows = []
    for subfolder in subfolders:
        files = replace(
            options,
            contract_file=subfolder / CONTRACT_FILE,
            baseline_file=subfolder / BASELINE_FILE,
            save_receipt=subfolder / RECEIPT_FILE,
            save_observation=subfolder / OBSERVATION_FILE,
        )
        rows.append(_row(subfolder.name, files, _prove_and_save(files, read_cluster, check_mode=check_mode)))
    values = {"verified": all(row.verdict == "verified" for row in rows), **table_values(rows)}
    message = None if values["verified"] else "\n".join(["Not every adoption is proven.", *values["lines"]])
    return Answer(values, failure=message if options.fail_unverified else None, changed=True)


def _row(name: str, options: ProofOptions, proof: Proof) -> Row:
    verdict = "waiting" if proof.can_succeed_at else proof.receipt["status"]
    contract = attempt(_contract, options)
    if isinstance(contract, KeelsonError):
        return Row(name, verdict, failures=proof.failures)
    notes = [f"Its contract relaxes the proof: {', '.join(contract.relaxations)}."] if contract.relaxations else []
    return Row(name, verdict, contract.revisions, len(contract.resources), proof.failures, notes)


def _prove_and_save(options: ProofOptions, read_cluster: ReadCluster, *, check_mode: bool) -> Proof:
    observation, proof = _judge(options, read_cluster)
    receipt = {**proof.receipt, "offline": bool(options.observation_file), "replayed": bool(options.replayed_at)}
    documents = ((options.save_observation, observation), (options.save_receipt, receipt))
    if not check_mode:
        save_documents([(path, document) for path, document in documents if path and document is not None])
    return replace(proof, receipt=receipt)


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
