"""Judges the certificate and key of a TLS Secret, which the API server accepts whatever they hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from ...core.errors import KeelsonError
from .content import how_to_correct

TLS_TYPE = "kubernetes.io/tls"
CERTIFICATE, KEY = "tls.crt", "tls.key"


@dataclass(frozen=True)
class CertificateState:
    not_after: datetime | None  # Of the chain's first certificate to expire. It is None if they cannot be read.
    problems: tuple[str, ...] = ()
    is_usable: bool = False  # Clients can accept it today.


@dataclass(frozen=True)
class _Pair:
    matches: bool
    not_before: datetime
    not_after: datetime
    chain_not_after: datetime

    def works_at(self, now: datetime) -> bool:
        return self.matches and self.not_before <= now < self.not_after


class _UnreadableError(Exception):
    def __init__(self, key: str, what: str) -> None:
        super().__init__(f"{key} is not {what}")
        self.key = key


def check_pair(
    values: Mapping[str, bytes], live: Mapping[str, bytes], templated: Collection[str], now: datetime, warn_days: int
) -> CertificateState:
    """Raises for a key that is not the certificate's, and for anything that would replace a working pair."""
    try:
        pair = _read_pair(values)
    except _UnreadableError as error:
        if _works(live, now):
            advice = how_to_correct(error.key, templated)
            raise KeelsonError(f"Its new {error}, and would replace a certificate that works. {advice}") from None
        return CertificateState(None, (f"its {error}",))
    if not pair.matches:
        advice = how_to_correct(CERTIFICATE if CERTIFICATE in templated else KEY, templated)
        raise KeelsonError(f"Its {KEY} is not the key of the first certificate in {CERTIFICATE}. {advice}")
    # An issuer's clock may be a little ahead of ours.
    is_early = pair.not_before > now + timedelta(minutes=5)
    if (is_early or pair.not_after <= now) and _works(live, now):
        raise KeelsonError(
            f"Its new certificate is valid only from {pair.not_before:%Y-%m-%d %H:%M} to "
            f"{pair.not_after:%Y-%m-%d %H:%M} UTC, and would replace one that works. Put a current one in the store."
        )
    return _state_of(pair, now, warn_days, is_early=is_early)


def _state_of(pair: _Pair, now: datetime, warn_days: int, *, is_early: bool) -> CertificateState:
    problems = [f"its certificate is not valid before {pair.not_before:%Y-%m-%d %H:%M} UTC"] if is_early else []
    if pair.chain_not_after < now + timedelta(days=warn_days):
        which = "its certificate" if pair.chain_not_after == pair.not_after else "a certificate of its chain"
        verb = "expired" if pair.chain_not_after <= now else "expires"
        problems.append(f"{which} {verb} on {pair.chain_not_after:%Y-%m-%d}")
    return CertificateState(pair.chain_not_after, tuple(problems), not is_early and now < pair.chain_not_after)


def _works(values: Mapping[str, bytes], now: datetime) -> bool:
    try:
        return _read_pair(values).works_at(now)
    except _UnreadableError:
        return False


def _read_pair(values: Mapping[str, bytes]) -> _Pair:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        chain = x509.load_pem_x509_certificates(values.get(CERTIFICATE, b""))
        public_key = chain[0].public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise _UnreadableError(CERTIFICATE, "a PEM certificate") from None
    try:
        # Testing an RSA key's primes takes 50 ms, and only its public half is compared here.
        key = load_pem_private_key(values.get(KEY, b""), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _UnreadableError(KEY, "an unencrypted PEM key") from None
    return _Pair(
        matches=key.public_key() == public_key,
        not_before=chain[0].not_valid_before_utc,
        not_after=chain[0].not_valid_after_utc,
        chain_not_after=min(certificate.not_valid_after_utc for certificate in chain),
    )
