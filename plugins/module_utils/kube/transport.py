"""One authenticated HTTP exchange with an API server. The kubernetes library's generated classes stay unloaded."""

from __future__ import annotations

import re
import ssl
import tempfile
from dataclasses import dataclass
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import KeelsonError
from ..core.threads import WORKERS, within_seconds
from .kubeconfig import load_kubeconfig
from .options import Connection
from .resources import MANAGER, Object

_CONNECT_SECONDS = 5


@dataclass(frozen=True, repr=False)
class Response:
    status: int
    body: bytes
    retry_after: float


class NoAnswerError(KeelsonError):
    """The exchange broke off. If `sent`, the server may have acted on the request."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class Transport:
    def __init__(self, connection: Connection) -> None:
        import urllib3
        from kubernetes.client import ApiClient, Configuration

        self._connection = connection
        self._configuration = configuration = Configuration()
        self._renewal = Lock()
        # The library passes keys around as files. They are gone again before the first request.
        with tempfile.TemporaryDirectory() as scratch:
            user = _configure(configuration, connection, scratch)
            self._url = _server_url(configuration.host)
            self.server = re.sub(r"//[^/]*@", "//", self._url)
            self.unverified = self._url.startswith("https") and not configuration.verify_ssl
            try:
                self._pool = ApiClient(configuration).rest_client.pool_manager
            except urllib3.exceptions.HTTPError:
                raise KeelsonError("The proxy must be a URL such as http://proxy.example.com:3128.") from None
            self._pool.connection_pool_kw.update(
                ssl_context=_tls_context(configuration), ca_certs=None, cert_file=None, key_file=None
            )
        self._headers = urllib3._collections.HTTPHeaderDict({"Accept": "application/json", "User-Agent": MANAGER})
        for name, value in _impersonation(connection, user):
            self._headers.add(name, value)
        self._authorization = self._current_authorization()

    def send(self, method: str, path: str, body: bytes | None, content_type: str, seconds: float) -> Response:
        import urllib3

        headers = self._headers.copy()
        headers["Content-Type"] = content_type
        if self._authorization:
            headers["Authorization"] = self._authorization
        try:
            response = self._pool.request(
                method,
                self._url + path,
                body=body,
                headers=headers,
                timeout=urllib3.Timeout(connect=min(seconds, _CONNECT_SECONDS), read=seconds),
                retries=False,
                redirect=False,  # credentials go to this server alone
            )
        except urllib3.exceptions.HTTPError as error:
            raise self._explain(error) from None
        retry_after = response.headers.get("Retry-After", "")
        return Response(response.status, response.data, float(retry_after) if retry_after.isdecimal() else 0.0)

    def renew_credentials(self) -> None:
        """Runs the credential plugin, or reads the token file, again if the token has expired."""
        with self._renewal:
            self._authorization = self._current_authorization()

    def close(self) -> None:
        self._pool.clear()

    def _current_authorization(self) -> str:
        import urllib3

        connection = self._connection
        if connection.api_key:
            value = f"Bearer {connection.api_key.strip()}"
        elif connection.username and connection.password:
            value = urllib3.make_headers(basic_auth=f"{connection.username}:{connection.password}")["authorization"]
        elif connection.client_cert:
            value = ""
        else:
            overdue = KeelsonError("The credential plugin gave no token in time. Run kubectl once to log in.")
            found = within_seconds(connection.request_timeout, self._configuration.auth_settings, otherwise=overdue)
            value = next((setting["value"] or "" for setting in found.values()), "").strip()
        if not (value.isascii() and value.isprintable()):
            raise KeelsonError("The Kubernetes token holds a line break or another stray character. Paste it again.")
        return value

    def _explain(self, error: Exception) -> KeelsonError:
        from urllib3 import exceptions

        cause = error.args[0] if error.args else None
        if isinstance(cause, ssl.SSLCertVerificationError):
            return KeelsonError(
                f"The certificate of {self.server} was not accepted ({cause.verify_message}). Check that the address "
                "is this cluster's, and that `ca_cert` or the kubeconfig holds this cluster's CA."
            )
        if isinstance(error, exceptions.SSLError) and "EOF" not in str(error):
            return KeelsonError(
                f"TLS with {self.server} failed ({getattr(cause, 'reason', None) or 'its name does not match'}). "
                "Check the address and the client certificate."
            )
        if isinstance(error, exceptions.ProxyError):
            return NoAnswerError(f"The proxy gave no way to {self.server}. Check `proxy` and `no_proxy`.", sent=False)
        if isinstance(error, exceptions.ConnectTimeoutError):
            reason = getattr(error.__cause__ or error.__context__, "strerror", None) or "timed out"
            return NoAnswerError(
                f"Cannot reach the API server at {self.server} ({reason}). "
                "Check the address, the network and that the server is running.",
                sent=False,
            )
        what = "did not answer in time" if isinstance(error, exceptions.TimeoutError) else "dropped the connection"
        return NoAnswerError(f"The API server at {self.server} {what}. Check its health and run again.", sent=True)


def _configure(configuration: Any, connection: Connection, scratch: str) -> Object:
    import urllib3

    user = load_kubeconfig(connection, configuration, scratch) if connection.uses_kubeconfig else {}
    if connection.in_cluster:
        user = _load_in_cluster(connection, configuration, scratch)
    if connection.api_key or connection.password:
        configuration.cert_file = configuration.key_file = None  # a certificate would win at the server
    overrides = {
        "host": connection.host,
        "verify_ssl": connection.validate_certs,
        "ssl_ca_cert": connection.ca_cert,
        "cert_file": connection.client_cert,
        "key_file": connection.client_key,
        "proxy": connection.proxy,
        "no_proxy": connection.no_proxy,
        "proxy_headers": urllib3.make_headers(**dict[str, Any](connection.proxy_headers)) or None,
        "connection_pool_maxsize": WORKERS,
    }
    for name, value in overrides.items():
        if value is not None:
            setattr(configuration, name, value)
    return user


def _load_in_cluster(connection: Connection, configuration: Any, scratch: str) -> Object:
    from kubernetes import config

    try:
        config.load_incluster_config(client_configuration=configuration)
    except config.ConfigException:  # a pod with no service account token, as AWX's are
        return load_kubeconfig(connection, configuration, scratch)
    return {}


def _server_url(host: str) -> str:
    url = host.strip().rstrip("/")
    url = url if "://" in url else f"https://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme.lower() in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl()
    except ValueError:
        pass
    raise KeelsonError("The API server's address is not a URL such as https://api.example.com:6443.")


def _tls_context(configuration: Any) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    except OSError:
        raise KeelsonError("The cluster's CA is missing or not PEM. Check `ca_cert` or the kubeconfig.") from None
    # Verify as kubectl does: an intermediate CA may be the anchor, and old CAs lack extensions that strict mode wants.
    context.verify_flags = ssl.VerifyFlags(getattr(ssl, "VERIFY_X509_PARTIAL_CHAIN", 0))
    if not configuration.verify_ssl:
        context.check_hostname = False
    if configuration.cert_file:
        try:
            context.load_cert_chain(configuration.cert_file, configuration.key_file, password="")
        except OSError:
            raise KeelsonError(
                "The client certificate or its key is missing, encrypted or not PEM, or they are no pair. "
                "Check `client_cert` and `client_key`, or the kubeconfig."
            ) from None
    return context


def _impersonation(connection: Connection, user: Object) -> list[tuple[str, str]]:
    name, groups = connection.impersonate_user, connection.impersonate_groups
    if not name and not groups:
        name, groups = user.get("as"), user.get("as-groups") or ()
    if groups and not name:
        raise KeelsonError("`impersonate_groups` needs `impersonate_user`.")
    headers = [("Impersonate-User", name), *(("Impersonate-Group", group) for group in groups)] if name else []
    if not all(str(value).isprintable() for _header, value in headers):
        raise KeelsonError("A user or group to impersonate holds a line break. Remove it.")
    return headers
