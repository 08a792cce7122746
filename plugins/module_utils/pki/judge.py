"""Why a leaf must be issued anew. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from ..core.outcomes import listed
from .anchors import Trusted
from .certificates import Certificate, load_certificate, subject_of
from .messages import FileFacts, Leaf

MISSING = "missing"
OTHER_ISSUER = "it is not signed by {}"
OTHER_TRUST = "it embeds other CAs than are trusted"
_LIFETIME_SLACK = timedelta(hours=1)


def reasons_to_issue(leaf: Leaf, files: Mapping[str, FileFacts], trusted: Trusted) -> list[str]:
    """All but its age."""
    public = files.get(leaf.pair.public)
    key = public if leaf.pair.is_kubeconfig else files.get(leaf.pair.key)
    if public is None or trusted.certificate is None:
        return [MISSING]
    if public.problem:
        return [f"damaged: it {public.problem}"]
    if public.paths:
        return ["it does not embed its credentials"]
    if not public.certificates:
        return ["damaged: it is not a PEM certificate"]
    certificate = load_certificate(public.certificates[0])
    reasons = [*_key_faults(key, certificate), *differences(leaf, certificate, trusted.certificate)]
    if leaf.server and public.server != leaf.server:
        reasons.append(f"its server is not {leaf.server}")
    if leaf.server and set(public.trusted) != set(trusted.bundle):
        reasons.append(OTHER_TRUST)
    return reasons


def differences(leaf: Leaf, certificate: Certificate, ca: Certificate) -> Iterator[str]:
    """Where a certificate departs from its spec."""
    if not certificate.is_signed_by(ca):
        yield OTHER_ISSUER.format(leaf.issuer)
    if certificate.subject != (subject := subject_of(leaf.common_name, leaf.organizations)):
        yield f"its subject is not {listed(subject)}"
    if lacking := set(leaf.sans) - certificate.sans:
        yield f"it lacks the SANs {listed(lacking)}"
    if surplus := certificate.sans - set(leaf.sans):
        yield f"it has SANs that the inventory lacks: {listed(surplus)}"
    usages = {usage.value for usage in leaf.usages}
    allows_them = not certificate.usages or certificate.usages >= usages
    if certificate.can_sign or not (allows_them if leaf.any_usage else certificate.usages == usages):
        yield f"its usage is not exactly {' and '.join(sorted(usages))}"
    if certificate.key_type != leaf.key_type:
        yield f"its key is {certificate.key_type}, not {leaf.key_type}"
    if leaf.days and certificate.not_after - certificate.not_before > timedelta(leaf.days) + _LIFETIME_SLACK:
        yield f"it lasts longer than {leaf.days} days"


def _key_faults(key: FileFacts | None, certificate: Certificate) -> Iterator[str]:
    if key is None:
        yield "its key is missing"
    elif key.problem:
        yield f"damaged: its key {key.problem}"
    elif key.key_id != certificate.key_id:
        yield "damaged: it does not match its key"


def age(certificate: Certificate, ca: Certificate, now: datetime) -> Iterator[str]:
    start, end = certificate.not_before, certificate.not_after
    if now >= end:
        yield f"it expired on {end:%Y-%m-%d}"
    elif now < start:
        yield f"it is not valid before {start:%Y-%m-%d %H:%M} UTC"
    elif now > start + (end - start) * 2 / 3 and end < ca.not_after:  # at the CA's end a new one gains nothing
        yield f"it is past two thirds of its life and expires on {end:%Y-%m-%d}"
