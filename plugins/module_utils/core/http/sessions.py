"""Opens a session of the library `requests` that follows our policy, and nothing else in the environment."""

from __future__ import annotations

import ssl
from typing import TYPE_CHECKING, Any

from .proxies import with_remote_names

if TYPE_CHECKING:
    from requests import Session


def open_session(context: ssl.SSLContext, proxy: str | None, *, tls_name: str = "") -> Session:
    """Every failure of its requests is an OSError."""
    from requests import Session
    from requests.adapters import HTTPAdapter

    class WithOurTls(HTTPAdapter):
        def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
            host, _tls = super().build_connection_pool_key_attributes(request, verify, cert)
            return host, {"ssl_context": context, "server_hostname": tls_name or None}

        def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
            """Does nothing. The library would add its own bundle of CAs to those that we trust."""

    session = Session()
    session.trust_env = False  # Otherwise ~/.netrc would add a login of its own.
    session.proxies = {"all": with_remote_names(proxy)} if proxy else {}
    session.mount("https://", WithOurTls())
    return session
