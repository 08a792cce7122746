"""Checks that the reply to a write holds what was sent."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.errors import AlteredError
from ..core.text import listed, quoted
from .errors import CloudflareAttempt


def check_reply(attempt: CloudflareAttempt, sent: object, reply: object) -> None:
    """Cloudflare may add fields of its own, and leave out empty ones. The message names places, and no value."""
    if places := set(_differences(sent, reply, "")):
        raise AlteredError(
            f"Cannot {attempt.what}: Cloudflare accepted the request, but its reply differs in "
            f"{listed(map(quoted, places))}. Look at the object in the dashboard, check `api_url`, and run again."
        )


def _differences(sent: object, reply: object, place: str) -> Iterator[str]:
    if isinstance(sent, dict) and isinstance(reply, dict):
        for key, value in sent.items():
            yield from _differences(value, reply.get(key), f"{place}.{key}")
    elif isinstance(sent, list) and isinstance(reply, list) and len(sent) == len(reply):
        for sent_item, stored_item in zip(sent, reply):
            yield from _differences(sent_item, stored_item, place)
    elif sent != reply and (sent or reply is not None):
        yield place.removeprefix(".") or "everything"
