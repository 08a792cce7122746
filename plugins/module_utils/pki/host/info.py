"""Reports the expiry and the problems of every certificate and kubeconfig below a folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ...core.metrics import gauge, label_set
from ...core.text import listed, printable
from ..model.facts import FileFacts
from ..model.layout import is_key
from ..model.plans import FolderSpec
from ..x509.certificates import Certificate, load_certificate
from .scan import scan
from .state_files import StateFiles

Row = dict[str, Any]

_KEY_SUFFIXES = {".crt": ".key", ".pem": "-key.pem"}


def survey(root: Path, now: datetime, warn_days: int) -> dict[str, Any]:
    files = scan(root)
    cas = _cas_among(files) if root.is_dir() else None  # One file alone need not hold its issuer.
    rows = [row for file in files if not is_key(file) for row in _rows(file, files, cas, now, warn_days)]
    rows.sort(key=lambda row: (not row["problems"], row["not_after"] or "", row["file"]))
    pending: list[str] = []
    rotations = {}
    # The user may name a layout's root, or its folder of certificates.
    for prefix in ("", "pki/", "ssl/") if root.is_dir() else ():
        state_files = StateFiles(FolderSpec(str(root), prefix))
        pending += state_files.pending()
        rotations.update({name: rotation.stage.label for name, rotation in state_files.rotations().items()})
    return {"certificates": rows, "pending_actions": sorted(set(pending)), "rotations": rotations}


def _cas_among(files: Mapping[str, FileFacts]) -> list[Certificate]:
    pems = {pem for facts in files.values() for pem in (*facts.certificates, *facts.trusted)}
    return [certificate for certificate in map(load_certificate, pems) if certificate.can_sign]


def summary(rows: Sequence[Row]) -> str:
    return listed(f"{row['file']} {row['problems'][0]}" for row in rows if row["problems"])


def prometheus(root: Path, found: Mapping[str, Any]) -> str:
    """Returns the survey as metrics. They hold no time of their own, so they change only with the certificates."""
    expiries = {}
    problems = {}
    for row in sorted(found["certificates"], key=lambda row: (row["file"], row["serial"])):
        path = printable(str((root if root.is_dir() else root.parent) / row["file"]))
        labels = label_set({"path": path, "subject": row["subject"], "serial": row["serial"]})
        problems[labels] = len(row["problems"])
        if row["not_after"]:
            expiries[labels] = int(datetime.fromisoformat(row["not_after"]).timestamp())
    pending = {label_set({"path": root}): len(found["pending_actions"])}
    return (
        gauge("keelson_pki_not_after_seconds", "When the certificate expires, in Unix time.", expiries)
        + gauge("keelson_pki_problems", "How many problems the certificate has.", problems)
        + gauge("keelson_pki_pending_actions", "Restarts that have yet to succeed.", pending)
    )


def _rows(
    file: str, files: Mapping[str, FileFacts], cas: Sequence[Certificate] | None, now: datetime, days: int
) -> Iterator[Row]:
    facts = files[file]
    if facts.problem:
        unknown: Row = {"subject": "", "issuer": "", "serial": "", "sans": [], "not_before": None, "not_after": None}
        yield {"file": file, "kind": "unreadable", **unknown, "days_left": None, "problems": [facts.problem]}
    certificates = list(map(load_certificate, dict.fromkeys(facts.certificates)))
    for position, certificate in enumerate(certificates):
        problems = list(_time_problems(certificate, now, days))
        # A kubelet's folder does not hold the CA of its own certificates.
        if cas is not None and not file.endswith("-current.pem"):
            problems += _issuer_problems(certificate, cas)
        if position == 0:
            problems += [*_key_problems(file, files, certificates), *_trust_problems(facts, files, now)]
        yield {
            "file": file,
            "kind": "ca" if certificate.can_sign else "kubeconfig" if facts.server else "certificate",
            "subject": printable(certificate.parsed.subject.rfc4514_string()),
            "issuer": printable(certificate.parsed.issuer.rfc4514_string()),
            "serial": f"{certificate.parsed.serial_number:x}",
            "sans": sorted(certificate.sans),
            "not_before": certificate.not_before.isoformat(),
            "not_after": certificate.not_after.isoformat(),
            "days_left": (certificate.not_after - now).days,
            "problems": problems,
        }


def _time_problems(certificate: Certificate, now: datetime, warn_days: int) -> Iterator[str]:
    start, end = certificate.not_before, certificate.not_after
    if now >= end:
        yield f"expired on {end:%Y-%m-%d}"
    elif now < start:
        yield f"is not valid before {start:%Y-%m-%d %H:%M} UTC"
    elif certificate.ends_within(timedelta(warn_days), now):
        yield f"expires on {end:%Y-%m-%d}"


def _issuer_problems(certificate: Certificate, cas: Sequence[Certificate]) -> Iterator[str]:
    issuers = [ca for ca in cas if certificate.is_signed_by(ca)]
    if not issuers and not certificate.can_sign:
        yield "is signed by no CA in the folder"
    elif issuers and certificate.not_after > (end := max(ca.not_after for ca in issuers)):
        yield f"outlives its CA, which expires on {end:%Y-%m-%d}"


def _trust_problems(kubeconfig: FileFacts, files: Mapping[str, FileFacts], now: datetime) -> Iterator[str]:
    """Judges the CAs by which a kubeconfig knows its server."""
    trusted = list(map(load_certificate, kubeconfig.trusted))
    if not trusted:
        return
    if all(now >= ca.not_after for ca in trusted):
        yield f"trusts only a CA that expired on {max(ca.not_after for ca in trusted):%Y-%m-%d}"
    servers = [facts.certificates for file, facts in files.items() if file.endswith(("apiserver.crt", "apiserver.pem"))]
    known = [load_certificate(pems[0]).is_signed_by(ca) for pems in servers if pems for ca in trusted]
    if known and not any(known):
        yield "does not trust the CA of the API server's certificate"


def _key_problems(file: str, files: Mapping[str, FileFacts], certificates: Sequence[Certificate]) -> Iterator[str]:
    stem, dot, suffix = file.rpartition(".")
    key = files[file] if files[file].server else files.get(stem + _KEY_SUFFIXES.get(dot + suffix, ".key"), FileFacts())
    if key.problem:
        yield f"has a key that {key.problem}"
    elif key.key_id and key.key_id not in {certificate.key_id for certificate in certificates}:
        yield "does not match its key"
    if key.key_id and key.wrong_permissions:
        yield f"has a key that {key.wrong_permissions}"
