"""Sends a request until it gets an answer, and tells a server that is down from one request that hangs."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from ..core.errors import ConflictError, KeelsonError, attempt
from ..core.http.exchange import HttpReply
from ..core.http.retries import Outage, PassingError, keep_trying, retry_after
from ..core.notices import Notice
from ..core.threads import WORKERS
from ..core.waiting import Deadline
from .errors import Attempt, refusal, warning
from .resources import Object
from .transport import JSON, NoAnswerError, Transport

_OVERLOADED = (429, 502, 503, 504)
# A 500 is often one object's own problem, and a server that never answered is usually a wrong address.
# Neither is worth the whole deadline.
_FEW_TRIES = 5
_PROBE_SECONDS = 5
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_HUNG_WEBHOOK = re.compile(rb"failed calling webhook.*(deadline exceeded|[Tt]imeout)")


@dataclass(repr=False)
class Request:
    method: str
    attempt: Attempt
    path: str
    body: object = None
    content_type: str = JSON
    may_have_landed: bool = False  # An earlier try may have taken effect.


class Requests:
    """Safe to share between threads."""

    def __init__(self, transport: Transport, timeout: float) -> None:
        self._transport = transport
        self._timeout = timeout
        self._has_answered = False
        self._outage = Outage(after=1)
        # An admission webhook or an aggregated API holds up only some requests, and the others must go on.
        self._partial_outages: dict[tuple[str, ...], Outage] = defaultdict(partial(Outage, after=WORKERS))
        self.warnings: dict[Notice, None] = {}  # The keys are a set that keeps its order.

    def answer(self, request: Request) -> Object:
        about = request.attempt
        partial_outage = self._partial_outages[about.verb, about.resource.full_name, about.namespace]
        if cause := self._outage.cause or partial_outage.cause:
            raise KeelsonError(f"Did not try to {about}: {cause}")
        try:
            reply = keep_trying(partial(self._try, request, Deadline(self._timeout)))
        except PassingError as fault:
            raise self._give_up(request, fault, partial_outage) from None
        partial_outage.note_success()
        return self._object_in(reply, request)

    def _try(self, request: Request, deadline: Deadline) -> HttpReply:
        seconds = max(deadline.remaining, 0.1)
        try:
            reply = self._transport.send(request.method, request.path, request.body, request.content_type, seconds)
        except NoAnswerError as error:
            request.may_have_landed |= error.sent
            tries = math.inf if self._has_answered else _FEW_TRIES
            raise _UnansweredError(str(error), seconds=self._timeout, tries=tries) from None
        self._has_answered = True
        if reply.status not in (500, *_OVERLOADED):
            return reply
        request.may_have_landed |= reply.status != 429
        raise self._passing_fault(request, reply)

    def _passing_fault(self, request: Request, reply: HttpReply) -> PassingError:
        message = str(refusal(request.attempt, reply.status, reply.body, self._transport.server))
        if _HUNG_WEBHOOK.search(reply.body):  # The server has waited for it already.
            return PassingError(message, seconds=0)
        if reply.status == 500:
            return PassingError(message, seconds=self._timeout, tries=_FEW_TRIES)
        pause = retry_after(reply.headers.get("retry-after"))
        return _OverloadedError(message, seconds=self._timeout, retry_after=pause)

    def _give_up(self, request: Request, fault: PassingError, partial_outage: Outage) -> KeelsonError:
        is_unanswered = isinstance(fault, _UnansweredError)
        message = str(fault)
        if isinstance(fault, (_UnansweredError, _OverloadedError)) and not self._is_up():
            self._outage.declare(fault)
        elif is_unanswered and request.body is not None:
            message = (
                f"The request to {request.attempt} got no answer, although the API server answers others. "
                "An admission webhook may hang: see `kubectl get validatingwebhookconfigurations,"
                "mutatingwebhookconfigurations`."
            )
        if fault.tries == math.inf:  # It has cost a long wait.
            partial_outage.note_failure(message)
        if is_unanswered and request.may_have_landed and request.body is not None:
            message += f" The request to {request.attempt} may have taken effect."
        return KeelsonError(message)

    def _is_up(self) -> bool:
        if not self._has_answered:
            return False
        reply = attempt(self._transport.send, "GET", "/version", None, JSON, min(self._timeout, _PROBE_SECONDS))
        return isinstance(reply, HttpReply) and reply.status not in _OVERLOADED

    def _object_in(self, reply: HttpReply, request: Request) -> Object:
        server = self._transport.server
        for escaped in _WARNING.findall(reply.headers.get("warning", "")):
            text = re.sub(r"\\(.)", r"\1", escaped)
            self.warnings[warning(request.attempt, text, has_body=request.body is not None)] = None
        if not 200 <= reply.status < 300:
            error = refusal(request.attempt, reply.status, reply.body, server)
            if isinstance(error, ConflictError):
                error.maybe_ours = request.may_have_landed
            raise error
        try:
            answer = json.loads(reply.body)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or not answer.keys() & {"kind", "openapi", "gitVersion"}:
            raise KeelsonError(f"{server} does not answer like Kubernetes. Check the address.")
        return answer


class _UnansweredError(PassingError):
    """The exchange broke off."""


class _OverloadedError(PassingError):
    """The server, or a gateway before it, asks us to come back later."""
