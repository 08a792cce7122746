"""Implements a client for cfssl's `info` and `authsign`, as `cfssl serve` and `multirootca` offer them."""

from __future__ import annotations

import hmac
import http.client
import json
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ...core.errors import KeelsonError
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
        while True:
            try:
                status, content = self._exchange(call, json.dumps(body).encode(), trusted)
                if status < 500:
                    return self._result(status, content)
                cause = f"it answered {status}"
            except ssl.SSLCertVerificationError as error:
                raise KeelsonError(
                    f"{self} has a TLS certificate that its CA rejects ({error.verify_message})."
                ) from None
            except (OSError, http.client.HTTPException) as error:
                cause = getattr(error, "strerror", None) or type(error).__name__
            if not self._deadline.pause():
                raise KeelsonError(f"{self} is down: no answer within {self._endpoint.timeout} s ({cause}). Start it.")

    def _exchange(self, call: str, body: bytes, trusted: str) -> tuple[int, bytes]:
        # The name is not checked, since a signer that NixOS set up has none in its certificate. Nothing rests on
        # TLS here: the token never travels, and every answer is checked against the pinned CA.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        if trusted:
            context.load_verify_locations(cadata=trusted)
            context.verify_flags |= 0x80000  # X509_V_FLAG_PARTIAL_CHAIN: the CA may be an intermediate
        else:
            context.verify_mode = ssl.CERT_NONE
        address, seconds = self._url.netloc, min(10.0, max(self._deadline.remaining, 1.0))
        connection = http.client.HTTPConnection(address, timeout=seconds)
        if self._url.scheme == "https":
            connection = http.client.HTTPSConnection(address, timeout=seconds, context=context)
        with closing(connection):
            connection.request("POST", f"{self._url.path.rstrip('/')}/api/v1/cfssl/{call}", body)
            response = connection.getresponse()
            return response.status, response.read(_MAX_ANSWER_BYTES)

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
