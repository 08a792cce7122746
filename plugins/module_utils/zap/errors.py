"""Defines how a ZAP connection fails. After any of these the socket is never used again."""

from __future__ import annotations

from ..core.errors import KeelsonError


class ZapError(KeelsonError):
    """The server was silent, or sent something that is not ZAP."""


class ConnectionLostError(ZapError):
    """The server hung up, as it does on a restart."""


class UnreachableError(ZapError):
    """No connection could be made, so no call can succeed."""


class RefusedError(ZapError):
    """We and the server cannot work together, whatever the call. The message holds the next step."""


class TamperedError(ZapError):
    """A sealed message did not arrive as it was sent."""
