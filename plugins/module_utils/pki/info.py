"""Reports the expiry and the problems of every certificate and kubeconfig below a folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ..core.outcomes import listed
from .certificates import Certificate, load_certificate
from .identities import is_key, is_kubeconfig
from .journal import Journal
from .messages import FileFacts, Place
from .scan import scan

Row = dict[str, Any]

_KEY_SUFFIXES = {".crt": ".key", ".pem": "-key.pem"}


def survey(root: Path, now: datetime, warn_days: int) -> dict[str, Any]:
    files = scan(root)
    everything = [load_certificate(pem) for facts in files.values() for pem in (*facts.certificates, *facts.trusted)]
    cas = list({certificate.pem: certificate for certificate in everything if certificate.can_sign}.values())
    rows = [row for file in files if not is_key(file) for row in _rows(file, files, cas, now, warn_days)]
    journals = [Journal(Place(str(root), prefix)) for prefix in ("", "pki/")]
    return {
        "certificates": sorted(rows, key=lambda row: (not row["problems"], row["not_after"] or "", row["file"])),
        "pending_actions": sorted(action for journal in journals for action in journal.pending()),
        "rotations": {name: found.stage.name.lower() for j in journals for name, found in j.rotations().items()},
    }


def summary(rows: Sequence[Row]) -> str:
    return listed(f"{row['file']} {row['problems'][0]}" for row in rows if row["problems"])


def prometheus(root: Path, found: Mapping[str, Any]) -> str:
    """It holds no time of its own, so it changes only when a certificate or its problems do."""
    rows = [
        (_labels(path=str(root / row["file"]), subject=row["subject"], serial=row["serial"]), row)
        for row in found["certificates"]
    ]
    metrics = {
        ("not_after_seconds", "When the certificate expires, in Unix time."): [
            (labels, int(datetime.fromisoformat(row["not_after"]).timestamp()))
            for labels, row in rows
            if row["not_after"]
        ],
        ("problems", "How many problems the certificate has."): [
            (labels, len(row["problems"])) for labels, row in rows
        ],
        ("pending_actions", "Restarts that have yet to succeed."): [
            (_labels(path=str(root)), len(found["pending_actions"]))
        ],
    }
    return "".join(
        f"# HELP keelson_pki_{name} {text}\n# TYPE keelson_pki_{name} gauge\n"
        + "".join(f"keelson_pki_{name}{{{labels}}} {value}\n" for labels, value in sorted(samples))
        for (name, text), samples in metrics.items()
    )


def _labels(**values: str) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    return ",".join(f'{name}="{value.translate(escapes)}"' for name, value in values.items())


def _rows(
    file: str, files: Mapping[str, FileFacts], cas: Sequence[Certificate], now: datetime, days: int
) -> Iterator[Row]:
    facts = files[file]
    if facts.problem:
        unknown: Row = {"subject": "", "issuer": "", "serial": "", "sans": [], "not_before": None, "not_after": None}
        yield {"file": file, "kind": "unreadable", **unknown, "days_left": None, "problems": [facts.problem]}
    certificates = list(map(load_certificate, dict.fromkeys(facts.certificates)))
    for position, certificate in enumerate(certificates):
        problems = [*_time_problems(certificate, now, days), *_issuer_problems(certificate, cas)]
        problems += _key_problems(file, files, certificates) if position == 0 else ()
        yield {
            "file": file,
            "kind": "ca" if certificate.can_sign else "kubeconfig" if is_kubeconfig(file) else "certificate",
            "subject": certificate.parsed.subject.rfc4514_string(),
            "issuer": certificate.parsed.issuer.rfc4514_string(),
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
    elif end - now < min(timedelta(warn_days), (end - start) / 4):  # or a short life would always be a problem
        yield f"expires on {end:%Y-%m-%d}"


def _issuer_problems(certificate: Certificate, cas: Sequence[Certificate]) -> Iterator[str]:
    issuers = [ca for ca in cas if certificate.is_signed_by(ca)]
    if not issuers and not certificate.can_sign:
        yield "is signed by no CA in the folder"
    elif issuers and certificate.not_after > (end := max(ca.not_after for ca in issuers)):
        yield f"outlives its CA, which expires on {end:%Y-%m-%d}"


def _key_problems(file: str, files: Mapping[str, FileFacts], certificates: Sequence[Certificate]) -> Iterator[str]:
    stem, dot, suffix = file.rpartition(".")
    key = files[file] if is_kubeconfig(file) else files.get(stem + _KEY_SUFFIXES.get(dot + suffix, ".key"), FileFacts())
    if key.problem:
        yield f"has a key that {key.problem}"
    elif key.key_id and key.key_id not in {certificate.key_id for certificate in certificates}:
        yield "does not match its key"
    if key.key_id and key.wrong_access:
        yield f"has a key that {key.wrong_access}"
