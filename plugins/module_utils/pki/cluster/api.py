"""Calls an API server with the login of a kubeconfig on this host."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from ...core.errors import AlteredError, ConflictError, KeelsonError
from ...core.http.exchange import HttpReply, send_directly
from ...core.http.retries import PassingError, keep_trying, retry_after
from ...core.http.tls import UnusablePemError, add_client_certificate, client_context
from ..config.settings import Settings
from ..host.folder import read_file
from ..host.kubelet import own_credential
from ..model.facts import KubeletCredential
from ..model.layout import APISERVER, KUBELET
from ..model.restarts import RestartPlan
from ..x509.keys import DamagedError
from ..x509.kubeconfigs import Kubeconfig

Object = dict[str, Any]

_REQUEST_SECONDS = 20


class NodeApi:
    """A client that tries again for `seconds` while the server gives no answer, or one of 5xx."""

    def __init__(self, address: str, context: ssl.SSLContext, seconds: float) -> None:
        self._address = address
        self._context = context
        self._seconds = seconds

    @classmethod
    def of_kubeconfig(
        cls, file: Path, seconds: float, *, address: str = "", own: KubeletCredential | None = None
    ) -> NodeApi:
        """`address` takes the place of the kubeconfig's server, and `own` that of its certificate."""
        try:
            config = Kubeconfig.parse(_content(file))
            ca, certificate, key = config.ca, config.certificate, config.key
            if config.paths:
                ca_file, certificate_file, key_file = (file.parent / path for path in config.paths)
                ca, certificate, key = ca or _content(ca_file), _content(certificate_file), _content(key_file)
            elif own:
                certificate, key = _content(Path(own.certificate_file)), _content(Path(own.key_file))
            context = client_context(ca)
            add_client_certificate(context, certificate, key)
            return cls(address or urlsplit(config.server).netloc, context, seconds)
        except (DamagedError, UnusablePemError, ValueError):
            raise KeelsonError(f"{file} holds no usable login. Run pki_renew.") from None

    def once(self) -> NodeApi:
        """Returns the same client without retries, for a caller that has a loop of its own."""
        return NodeApi(self._address, self._context, 0)

    def request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        reply = keep_trying(lambda: self._exchange(method, path, body))
        return reply.status, reply.body

    def get(self, path: str) -> Object | None:
        status, content = self.request("GET", path)
        return None if status == 404 else _parsed(status, content, path)

    def items(self, path: str, field_selector: str = "") -> Iterator[Object]:
        query = {"limit": "250", "fieldSelector": field_selector, "continue": ""}
        while True:
            page = _parsed(*self.request("GET", f"{path}?{urlencode(query)}"), path)
            yield from page["items"]
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def replace(self, path: str, obj: Object) -> None:
        status, content = self.request("PUT", path, obj)
        if status == 409:
            raise ConflictError(f"Someone else keeps changing {path}. Run again.", maybe_ours=True)
        stored = _parsed(status, content, path)
        if stored.get("data") != obj["data"] or not _annotations(obj).items() <= _annotations(stored).items():
            raise AlteredError("The API server stored something else than was sent. Exempt it from your webhooks.")

    def _exchange(self, method: str, path: str, body: object) -> HttpReply:
        content = None if body is None else json.dumps(body).encode()
        url, headers = f"https://{self._address}{path}", [("Content-Type", "application/json")]
        try:
            reply = send_directly(
                method, url, context=self._context, seconds=_REQUEST_SECONDS, body=content, headers=headers
            )
        except OSError as error:
            cause = f"The API server at {self._address} cannot be asked ({type(error).__name__}). Check its health."
            raise PassingError(cause, seconds=self._seconds) from None
        # A refused eviction is a 429 too, and its caller knows what that means.
        if reply.status >= 500 or (reply.status == 429 and method != "POST"):
            pause = retry_after(reply.headers.get("retry-after"))
            raise PassingError(_answered(reply.status, path), seconds=self._seconds, retry_after=pause)
        return reply


def admin_api(settings: Settings, seconds: float, address: str = "") -> NodeApi:
    """Connects as an administrator, by default to this control plane's own API server."""
    probe = settings.restart_plan.probes.get(APISERVER)
    if probe is None:
        raise KeelsonError("`pki_ports` gives the API server no port, so it cannot be asked.")
    layout = settings.layout
    file = Path(settings.root, layout.kubeconfig(layout.super_admin))
    if not file.exists():  # kubeadm advises keeping that one off the host.
        file = Path(settings.root, layout.kubeconfig(layout.admin))
    return NodeApi.of_kubeconfig(file, seconds, address=address or probe.address)


def kubelet_api(restart_plan: RestartPlan, seconds: float) -> NodeApi:
    """Connects as this host's kubelet does, with the certificate that it really uses."""
    root, kubeconfig = Path(restart_plan.folder_spec.root), restart_plan.probes[KUBELET].kubeconfig
    own = own_credential(root, kubeconfig, restart_plan.kubelet_dir)
    return NodeApi.of_kubeconfig(root / kubeconfig, seconds, own=own)


def _parsed(status: int, content: bytes, path: str) -> Object:
    if status == 200:
        with suppress(ValueError):
            return dict(json.loads(content))
    raise KeelsonError(_answered(status, path))


def _annotations(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def _content(file: Path) -> bytes:
    found = read_file(file)
    return found[0] if found else b""


def _answered(status: int, path: str) -> str:
    if status == 403:
        return f"The API server forbids a request for {path}. Give admin.conf its rights, or put super-admin.conf back."
    return f"The API server answered {status} to a request for {path}. Check its health, and run again."
