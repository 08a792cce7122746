"""Compares a certificate with what was ordered."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.text import listed
from ..model.plans import Leaf
from .certificates import Certificate, subject_of


def differences(leaf: Leaf, certificate: Certificate, ca: Certificate | None = None) -> Iterator[str]:
    """Yields each way in which the certificate departs from the leaf. With `ca`, its issuer is judged too."""
    if ca and not certificate.is_signed_by(ca):
        yield f"it is not signed by {leaf.issuer}"
    subject = subject_of(leaf)
    if certificate.subject != subject:
        yield f"its subject is not {listed(subject)}"
    if lacking := set(leaf.sans) - certificate.sans:
        yield f"it lacks the SANs {listed(lacking)}"
    if surplus := certificate.sans - set(leaf.sans):
        yield f"it has SANs that the inventory lacks: {listed(surplus)}"
    if not _has_right_usage(leaf, certificate):
        yield f"its usage is not exactly {' and '.join(sorted(usage.value for usage in leaf.usages))}"
    if certificate.key_type != leaf.key_type:
        yield f"its key is {certificate.key_type}, not {leaf.key_type}"


def _has_right_usage(leaf: Leaf, certificate: Certificate) -> bool:
    ordered = {usage.value for usage in leaf.usages}
    if certificate.can_sign:
        return False
    if leaf.any_usage:
        return not certificate.usages or certificate.usages >= ordered
    return certificate.usages == ordered
