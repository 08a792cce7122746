"""Finds the reasons for which a leaf certificate must be issued anew."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from ..model.facts import FileFacts
from ..model.plans import Leaf
from ..model.stored import Stage
from ..x509.certificates import Certificate, load_certificate
from ..x509.differences import differences
from .trust_roots import LoadedTrustRoot


class Cause(Enum):
    """The kinds of fault that the planner treats differently from the rest."""

    MISSING = auto()
    OTHER_ISSUER = auto()
    OTHER_TRUST = auto()
    ONLY_FOR_KUBEADM = auto()  # No running component minds it, so its mending restarts nothing.


@dataclass(frozen=True)
class Fault:
    """One reason to replace a file. The text is for the user, and decisions rest on the cause."""

    text: str
    cause: Cause | None = None


MISSING = Fault("missing", Cause.MISSING)
OTHER_TRUST = Fault("it embeds other CAs than are trusted", Cause.OTHER_TRUST)


def damaged(problem: str) -> Fault:
    return Fault(f"damaged: {problem}")


def reasons_to_issue(leaf: Leaf, files: Mapping[str, FileFacts], roots: Mapping[str, LoadedTrustRoot]) -> list[Fault]:
    """Returns why this certificate must be reissued. `age` judges expiry apart, since that needs no consent."""
    public = files.get(leaf.pair.public)
    issuer = roots.get(leaf.issuer)
    if public is None or issuer is None or issuer.certificate is None:
        return [MISSING]
    if public.problem:
        return [damaged(f"it {public.problem}")]
    if public.paths:
        return [Fault("it does not embed its credentials")]
    if not public.certificates:
        return [damaged("it is not a PEM certificate")]
    certificate = load_certificate(public.certificates[0])
    other_issuer = Fault(f"it is not signed by {leaf.issuer}", Cause.OTHER_ISSUER)
    key = public if leaf.pair.is_kubeconfig else files.get(leaf.pair.key)
    return [
        *_key_faults(key, certificate),
        *([] if certificate.is_signed_by(issuer.certificate) else [other_issuer]),
        *map(Fault, differences(leaf, certificate)),
        *_chain_faults(leaf, public, issuer),
        *_kubeconfig_faults(leaf, public, roots),
    ]


def _chain_faults(leaf: Leaf, facts: FileFacts, issuer: LoadedTrustRoot) -> Iterator[Fault]:
    """Only a rotation changes a chain. Otherwise it is kept for the next certificate."""
    is_changing = issuer.rotation is not None and issuer.rotation.stage.has_reached(Stage.SIGN)
    if is_changing and facts.certificates[1:] != leaf.chain:
        change = "lacks the" if leaf.chain else "still has a"
        yield Fault(f"it {change} chain to the old {leaf.issuer}", Cause.OTHER_ISSUER)


def has_other_trust(leaf: Leaf, kubeconfig: FileFacts, roots: Mapping[str, LoadedTrustRoot]) -> bool:
    server_ca = roots.get(leaf.server_ca)
    return server_ca is None or set(kubeconfig.trusted) != set(server_ca.bundle)


def _kubeconfig_faults(leaf: Leaf, facts: FileFacts, roots: Mapping[str, LoadedTrustRoot]) -> Iterator[Fault]:
    if not leaf.server:
        return
    if facts.server != leaf.server:
        yield Fault(f"its server is not {leaf.server}")
    if has_other_trust(leaf, facts, roots):
        yield OTHER_TRUST


def _key_faults(key: FileFacts | None, certificate: Certificate) -> Iterator[Fault]:
    if key is None:
        yield Fault("its key is missing")
    elif key.problem:
        yield damaged(f"its key {key.problem}")
    elif key.key_id != certificate.key_id:
        yield damaged("it does not match its key")


def too_long(leaf: Leaf, certificate: Certificate | None, now: datetime) -> Iterator[Fault]:
    """Judges the time that is left, since kubeadm dates a certificate back to the first day of its CA."""
    if certificate and leaf.has_fixed_days and certificate.not_after > now + timedelta(leaf.days, hours=1):
        yield Fault(f"it lasts longer than {leaf.days} days")


def due_on(leaf: Leaf, certificate: Certificate) -> datetime:
    """Returns when a third of its life is left. A longer life than the leaf's counts as the leaf's."""
    life = certificate.not_after - certificate.not_before
    return certificate.not_after - (min(life, timedelta(leaf.days)) if leaf.days else life) / 3


def age(leaf: Leaf, certificate: Certificate, ca: Certificate, now: datetime) -> Iterator[Fault]:
    """Yields a fault if the certificate is not valid now, or is due for renewal."""
    start, end = certificate.not_before, certificate.not_after
    is_due = now > due_on(leaf, certificate)
    if now >= end:
        yield Fault(f"it expired on {end:%Y-%m-%d}")
    elif now < start:
        yield Fault(f"it is not valid before {start:%Y-%m-%d %H:%M} UTC")
    elif is_due and end < ca.not_after:  # If it ends with its CA, a new one gains nothing.
        yield Fault(f"it is past two thirds of its life and expires on {end:%Y-%m-%d}")
