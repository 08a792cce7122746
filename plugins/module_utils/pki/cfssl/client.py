"""Implements a client for cfssl's `info` and `authsign`, as `cfssl serve` and `multirootca` offer them."""

from __future__ import annotations

import hmac
import json
import ssl
from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ...core.errors import KeelsonError
from ...core.http.exchange import HttpReply, send_directly
from ...core.http.retries import PassingError, keep_trying, retry_after
from ...core.http.tls import client_context
from ...core.text import quoted
from ...core.waiting import Deadline
from ..model.stored import SignerEndpoint
from ..x509.certificates import Certificate, load_certificate
from ..x509.keys import DamagedError
from .token import is_token

_MAX_ANSWER_BYTES = 1024 * 1024
_PROFILE_ERRORS = ("invalid profile", "no authentication provider", "authorisation required")


class RejectedError(KeelsonError):
    """The signer took the token, and refused the request."""


class Cfssl:
    def __init__(self, endpoint: SignerEndpoint, token: str) -> None:
        self._endpoint = endpoint
        self._deadline = Deadline(endpoint.timeout)
        if not is_token(token):
            raise KeelsonError("The token must be 32 or more hex digits. Correct `pki_join_token`.")
        self._key = bytes.fromhex(token)
        self._url = _signer_url(endpoint.url)

    def ca(self) -> Certificate:
        """Asks for the signer's CA. Whoever answers can send any CA, so the caller must check it against a pin."""
        return self._certificate(self._post("info", self._labelled({}), trusted=""))

    def sign(self, csr: str, profile: str, trusted: str) -> Certificate:
        request = json.dumps(self._labelled({"certificate_request": csr, "profile": profile})).encode()
        mac = hmac.digest(self._key, request, "sha256")
        body = {"token": b64encode(mac).decode(), "request": b64encode(request).decode()}
        return self._certificate(self._post("authsign", body, trusted))

    def check_token(self, profile: str, trusted: str) -> None:
        """Tests the token without issuing anything. The signer checks it before it reads the request, which
        is no CSR.
        """
        with suppress(RejectedError):
            self.sign("x", profile, trusted)

    def _labelled(self, fields: dict[str, str]) -> dict[str, str]:
        return {**fields, "label": self._endpoint.label} if self._endpoint.label else fields

    def _post(self, call: str, body: dict[str, str], trusted: str) -> Any:
        # The name is not checked, since a signer that NixOS set up has none in its certificate. Nothing rests on
        # TLS here: the token never travels, and every answer is checked against the pinned CA.
        context = client_context(trusted.encode()) if trusted else client_context(verify=False)
        context.check_hostname = False
        url = f"{self._url.scheme}://{self._url.netloc}{self._url.path.rstrip('/')}/api/v1/cfssl/{call}"
        allowed = self._deadline.remaining
        reply = keep_trying(lambda: self._exchange(url, json.dumps(body).encode(), context, allowed))
        return self._result(reply.status, reply.body[:_MAX_ANSWER_BYTES])

    def _exchange(self, url: str, body: bytes, context: ssl.SSLContext, allowed: float) -> HttpReply:
        try:
            reply = send_directly("POST", url, context=context, seconds=min(10.0, max(allowed, 1.0)), body=body)
        except ssl.SSLCertVerificationError as error:
            raise KeelsonError(f"{self} has a TLS certificate that its CA rejects ({error.verify_message}).") from None
        except OSError as error:
            raise PassingError(self._is_down(error.strerror or type(error).__name__), seconds=allowed) from None
        if reply.status >= 500 or reply.status == 429:
            pause = retry_after(reply.headers.get("retry-after"))
            raise PassingError(self._is_down(f"it answered {reply.status}"), seconds=allowed, retry_after=pause)
        return reply

    def _is_down(self, cause: str) -> str:
        return f"{self} is down: no answer within {self._endpoint.timeout} s ({cause}). Start it."

    def _result(self, status: int, content: bytes) -> Any:
        try:
            answer = json.loads(content)
            if answer["success"]:
                return answer["result"]
            message = str(answer["errors"][0]["message"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise KeelsonError(f"{self} does not answer like cfssl ({status}). Check `pki_signer_url`.") from None
        if message == "invalid token":
            raise KeelsonError(f"{self} rejects the token. Correct `pki_join_token`.")
        if message in _PROFILE_ERRORS:
            raise KeelsonError(f"{self} has no such profile with a key. Name its own in `pki_signer_profile`.")
        raise RejectedError(f"{self} refused: {quoted(message)}. See its log, and `pki_signer_label`.")

    def _certificate(self, result: Any) -> Certificate:
        try:
            return load_certificate(result["certificate"])
        except (DamagedError, LookupError, TypeError, AttributeError):
            raise KeelsonError(f"{self} sent no certificate. See its log.") from None

    def __str__(self) -> str:
        return f"The signer at {self._url.netloc}"


def _signer_url(text: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(text.strip())
        has_address = url.hostname and url.port != 0
        if url.scheme in ("http", "https") and has_address and not url.username:
            return url
    raise KeelsonError("`pki_signer_url` must be a URL such as https://ca.example.com:8888.")
