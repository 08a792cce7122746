"""Computes the headers by which a request acts as another user."""

from __future__ import annotations

from urllib.parse import quote

from ...core.errors import KeelsonError
from ..kubeconfig import NamedEntry
from ..options import Connection

_HEADER_PUNCTUATION = "!#$&'*+-.^_`|~"


def impersonation_headers(connection: Connection, user: NamedEntry) -> list[tuple[str, str]]:
    """Builds the headers with which to act as another user. The task's options replace all of the
    kubeconfig's impersonation, so that two identities never mix.
    """
    if connection.impersonate_user or connection.impersonate_groups:
        name = connection.impersonate_user or ""
        details = [("Impersonate-Group", group) for group in connection.impersonate_groups]
    else:
        name = user.text("as")
        details = _details(user)
    if details and not name:
        raise KeelsonError("Groups, a UID or extras to impersonate need a user. Set `impersonate_user`, or `as`.")
    headers = [("Impersonate-User", name), *details] if name else []
    if not all(value.isprintable() for _header, value in headers):
        raise KeelsonError("A user or group to impersonate holds a line break. Remove it.")
    # Python sends header values as Latin-1, and the server reads them as UTF-8.
    return [(header, value.encode().decode("latin-1")) for header, value in headers]


def _details(user: NamedEntry) -> list[tuple[str, str]]:
    headers = [("Impersonate-Group", str(group)) for group in user.get("as-groups", list) or ()]
    if user.text("as-uid"):
        headers.append(("Impersonate-Uid", user.text("as-uid")))
    for key, values in (user.get("as-user-extra", dict) or {}).items():
        if not isinstance(values, list):
            raise KeelsonError(f"The entry {user} is malformed: each value of as-user-extra must be a list.")
        header = f"Impersonate-Extra-{quote(str(key), safe=_HEADER_PUNCTUATION)}"
        headers += [(header, str(value)) for value in values]
    return headers
