"""Words the API server's refusals. Its own text is passed on only where it cannot quote a secret."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from ..core.errors import ConflictError, KeelsonError
from ..core.notices import Code, Notice
from ..core.text import listed, quoted
from .resources import Object, Resource
from .server import Server


class NotFoundError(KeelsonError):
    """The object does not exist."""


class NotServedError(KeelsonError):
    """The cluster has no such kind."""


class ForbiddenError(KeelsonError):
    """RBAC denies the request."""


class InvalidError(KeelsonError):
    """The object would not be valid."""


class ExpiredListError(KeelsonError):
    """A paged list took so long that the server dropped its snapshot."""


@dataclass(frozen=True)
class Attempt:
    """A request in the words of RBAC."""

    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def __str__(self) -> str:
        what = "/".join(filter(None, (self.resource.full_name, self.subresource)))
        where = f"in namespace {self.namespace}" if self.namespace else "at cluster scope"
        return " ".join(filter(None, (self.verb, what, self.name, where)))


def refusal(attempt: Attempt, code: int, body: bytes, server: Server) -> KeelsonError:
    status = _status(body)
    if code in (401, 403):
        return _denial(attempt, code, status, server)
    if code == 404:
        return _not_found(attempt, status)
    if code == 409 or (code == 422 and "Precondition failed" in str(status.get("message"))):
        return ConflictError(f"Cannot {attempt}: someone else keeps changing it (409). Run again.")
    if code == 410:
        return ExpiredListError(f"Cannot {attempt}: the list expired between pages (410). Run again.")
    if code == 429 or code >= 500 or not status:
        return KeelsonError(f"Cannot {attempt}: {server} answered {code}.{_cause(attempt, status)} Check its health.")
    kind = InvalidError if code == 422 else KeelsonError
    return kind(f"Cannot {attempt}: the API server refused ({code}).{_cause(attempt, status)}")


def _denial(attempt: Attempt, code: int, status: Object, server: Server) -> KeelsonError:
    if not server.takes_credentials:
        return KeelsonError(f"{server} refused us ({code}). Like kubectl, we send no credentials over http. Use https.")
    if code == 401:
        return KeelsonError(
            f"{server} does not accept our credentials (401). The token or client certificate is missing, "
            "has expired, or belongs to another cluster."
        )
    if denied := re.search(r'User "(.{1,200}?)" cannot (\w+) resource', str(status.get("message"))):
        needed = "impersonate that user and its groups" if denied[2] == "impersonate" else attempt
        return ForbiddenError(f"User {quoted(denied[1])} may not {needed} (403). Grant that with a role and a binding.")
    return KeelsonError(f"Cannot {attempt}: the API server refused (403).{_cause(attempt, status)}")


def warning(attempt: Attempt, text: str, *, has_body: bool) -> Notice:
    """Words a `Warning` header. One about an object that we sent can quote that object."""
    if not (has_body and attempt.resource.sensitive):
        return Code.API_SERVER_WARNS.notice(f"The API server warns: {quoted(text, 400)}.")
    policy = re.search(r"ValidatingAdmissionPolicy '([-.\w]+)' with binding", text)
    author = f"The admission policy {policy[1]}" if policy else "The API server"
    return Code.API_SERVER_WARNS.notice(
        f"{author} warned when asked to {attempt}. Its words are withheld, since they could quote a secret."
    )


def _status(body: bytes) -> Object:
    try:
        status = json.loads(body)
    except ValueError:
        return {}
    return status if isinstance(status, dict) and status.get("kind") == "Status" else {}


def _not_found(attempt: Attempt, status: Object) -> KeelsonError:
    details = status.get("details") or {}
    if details.get("kind") == "namespaces" and attempt.verb == "create":
        return KeelsonError(f"Namespace {attempt.namespace} does not exist. Create it first.")
    if details.get("name"):
        return NotFoundError(f"Cannot {attempt}: it does not exist.")
    return NotServedError(
        f"The cluster does not serve {attempt.resource.full_name} {attempt.resource.version}. "
        "Install its CRD (the playbook keelson.cluster.prepare installs ours), or check the server's address."
    )


# Each pattern takes only a Kubernetes name out of the server's message.
_KNOWN_CAUSES = (
    (r'admission webhook "([-.\w]+)" denied', "The admission webhook {} denied it; see that webhook's policy."),
    (r'failed calling webhook "([-.\w]+)"', "It could not call the admission webhook {}."),
    (r"ValidatingAdmissionPolicy '([-.\w]+)' with binding", "The admission policy {} denied it; see that policy."),
    (r"exceeded quota: ([-.\w]+)", "It would exceed the ResourceQuota {}; raise that quota."),
    (r"in namespace ([-\w]+) because it is being terminated", "Namespace {} is being deleted."),
)


def _cause(attempt: Attempt, status: Object) -> str:
    message = str(status.get("message", ""))
    if not attempt.resource.sensitive:
        return f" It said: {quoted(message, 400)}." if message else ""
    for pattern, sentence in _KNOWN_CAUSES:
        if found := re.search(pattern, message):
            return " " + sentence.format(found[1])
    causes = (status.get("details") or {}).get("causes") or ()
    fields = {cause["field"] for cause in causes if re.fullmatch(r"[-.\w\[\]]{1,300}", cause.get("field", ""))}
    return f" Check {listed(fields)}." if fields else " Its message is withheld, since it could quote a secret."
