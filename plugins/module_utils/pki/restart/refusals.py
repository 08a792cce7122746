"""Offers a credential of a dropped CA to a host's servers, and requires that each refuses it."""

from __future__ import annotations

import ssl
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...core.http.exchange import send_directly
from ...core.http.tls import add_client_certificate, client_context
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.waiting import Deadline, wait_until
from ..host.folder import read_file
from ..model.calls import Offer
from ..model.layout import APISERVER, ETCD
from ..model.restarts import RestartPlan

_PATHS = {ETCD: "/version", APISERVER: "/api"}  # The others have /configz. None is open to anonymous users.
_SECONDS = 5
_UNAUTHORIZED = (401, b"")


def require_refusals(restart_plan: RestartPlan, offers: Sequence[Offer]) -> Report:
    deadline = Deadline(restart_plan.timeout)  # Servers take a moment to read their CAs again.
    outcomes = []
    for offer in offers:
        ref = Ref("Server", restart_plan.host, offer.component)
        if wait_until(partial(is_refused, restart_plan, offer), deadline.remaining):
            outcomes.append(Outcome(ref, Action.UNCHANGED, (f"refuses the old {offer.trust_root}",)))
        else:
            cause = (
                f"It was not seen to refuse a certificate of the old {offer.trust_root}. Restart it, check which file "
                "it takes its client CAs from, and run the drop again."
            )
            outcomes.append(Outcome.failure(ref, cause))
    return Report(tuple(outcomes))


def is_refused(restart_plan: RestartPlan, offer: Offer) -> bool:
    """A server that treats the credential as it treats none, since it asks for none, has not accepted it either."""
    root = Path(restart_plan.folder_spec.root)
    certificate, key = ((read_file(root / file) or (b"",))[0] for file in (offer.probe.public, offer.probe.key))
    logged_in = client_context(verify=False)
    add_client_certificate(logged_in, certificate, key)
    url = f"https://{restart_plan.probes[offer.component].address}{_PATHS.get(offer.component, '/configz')}"
    try:
        answer = _answer(url, logged_in)
        return answer == _UNAUTHORIZED or answer == _answer(url, client_context(verify=False))
    except OSError:  # It is down, which shows nothing.
        return False


def _answer(url: str, context: ssl.SSLContext) -> tuple[int, bytes]:
    headers = [("X-Remote-User", "keelson:probe-of-the-old-ca")]  # A front proxy says for whom it asks.
    try:
        reply = send_directly("GET", url, context=context, seconds=_SECONDS, headers=headers)
    except (ssl.SSLError, ConnectionResetError, BrokenPipeError):  # etcd refuses within the handshake.
        return _UNAUTHORIZED
    return _UNAUTHORIZED if reply.status == 401 else (reply.status, reply.body)
