"""Words Cloudflare's refusals. Its texts change, so only codes are relied on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..core.errors import ConflictError, KeelsonError
from ..core.text import quoted

UNAUTHORIZED = 1001  # An unknown tunnel gets this too.
TUNNEL_CONNECTED = 1022
NO_CONFIGURATION = 1055
_RATE_LIMITED = {971, 10429}
_BAD_TOKEN = {6003, 6103, 6111}
_TOKEN_REFUSED = 9109
_NO_ZERO_TRUST = 9999
_CHANGED_MEANWHILE = {1013, 11010, 81044, 81053, 81054, 81058}


@dataclass(frozen=True)
class CloudflareAttempt:
    what: str
    permission: str
    has_secret: bool = False  # The answer could then quote one.


@dataclass(frozen=True, repr=False)
class Refusal:
    status: int
    errors: tuple[dict[str, Any], ...]
    retry_after: float = 0

    @classmethod
    def of(cls, status: int, body: object) -> Refusal:
        errors = body.get("errors") if isinstance(body, dict) else None
        listed = tuple(error for error in errors if isinstance(error, dict)) if isinstance(errors, list) else ()
        return cls(status, listed)

    @property
    def codes(self) -> set[int]:
        return {error["code"] for error in self.errors if isinstance(error.get("code"), int)}

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 or bool(self.codes & _RATE_LIMITED)

    @property
    def is_passing(self) -> bool:
        """Returns whether the answer was missing, a gateway's, or not the API's at all. A write may then have
        taken effect.
        """
        return self.status in (0, 408) or self.status >= 500 or (self.status == 200 and not self.errors)


class CloudflareError(KeelsonError):
    def __init__(self, message: str, refusal: Refusal) -> None:
        super().__init__(message)
        self.status = refusal.status
        self.codes = refusal.codes

    @property
    def is_denial(self) -> bool:
        return self.status in (401, 403) or bool(self.codes & {UNAUTHORIZED, 10000})


def explain(attempt: CloudflareAttempt, refusal: Refusal, url: str, token: str) -> KeelsonError:
    codes = ", ".join(map(str, sorted(refusal.codes)))
    head = f"Cannot {attempt.what}: Cloudflare answered {refusal.status}" + (f" with code {codes}." if codes else ".")
    if refusal.status == 0:
        head = f"Cannot {attempt.what}: no answer from {url}."
    if refusal.codes & _CHANGED_MEANWHILE:
        return ConflictError(f"{head} Someone else keeps changing it. Run again.")
    if refusal.is_rate_limit:
        advice = "The account's rate limit blocks it for up to five minutes. Run later, or raise `rate_limit_wait`."
    elif refusal.is_passing:
        advice = "Check `api_url`, the network and Cloudflare's status, and run again."
    elif refusal.codes & _BAD_TOKEN:
        advice = "It does not know the token. Check that this is an API token, and has not expired."
    elif _TOKEN_REFUSED in refusal.codes:
        advice = "It does not know the token, or the token's IP address filter shuts this machine out. Check both."
    elif _NO_ZERO_TRUST in refusal.codes:
        advice = "Set up Zero Trust for the account in Cloudflare's dashboard first."
    elif CloudflareError("", refusal).is_denial:
        advice = f"Check the token and the account id, and that the token has the permission {attempt.permission}."
    elif attempt.has_secret or not refusal.errors:
        advice = "Check `api_url`, and look the code up in Cloudflare's API reference."
    else:
        advice = f"It said: {quoted(str(refusal.errors[0].get('message')).replace(token, '(the token)'), 300)}."
    return CloudflareError(f"{head} {advice}", refusal)
