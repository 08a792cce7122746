"""An admission webhook for the real API server, which changes one namespace's objects or never answers."""

from __future__ import annotations

import base64
import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from typing import Any

from .api import Api, ApiError
from .processes import wait_until

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


@contextmanager
def webhook(
    api: Api, root: Path, namespace: str, *, patch: list[Any] | None, resource: str = "secrets", seconds: int = 1
) -> Iterator[None]:
    """Applies the JSON patch to each write. With none it hangs, and the API server gives up after `seconds`."""
    asked, over = Event(), Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            uid = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]["uid"]
            is_probe = not asked.is_set()
            asked.set()
            if patch is None and not is_probe:
                over.wait()
                return
            changes = base64.b64encode(json.dumps(patch or []).encode()).decode()
            response = {"uid": uid, "allowed": True, "patchType": "JSONPatch", "patch": changes}
            self.send_response(200)
            self.end_headers()
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_arguments: object) -> None:
            """Keeps quiet."""

    def is_in_effect() -> bool:
        with suppress(ApiError):
            api.post(f"/api/v1/namespaces/{namespace}/secrets?dryRun=All", {"metadata": {"name": "probe"}})
        return asked.is_set()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(root / "pki/etcd/server.crt", root / "pki/etcd/server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        api.post(_CONFIGURATIONS, _configuration(root, namespace, server.server_port, resource, seconds))
        try:
            wait_until(is_in_effect, "the webhook to take effect")
            yield
        finally:
            over.set()
            api.delete(f"{_CONFIGURATIONS}/{namespace}")
            server.shutdown()


def _configuration(root: Path, namespace: str, port: int, resource: str, seconds: int) -> dict[str, Any]:
    authority = base64.b64encode((root / "pki/etcd/ca.crt").read_bytes()).decode()
    writes = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    is_ours = f"request.resource.resource == '{resource}' || request.name == 'probe'"
    hook = {
        "name": "edit.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": seconds,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{**writes, "resources": list({"secrets", resource})}],
        "matchConditions": [{"name": "ours", "expression": is_ours}],
        "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": authority},
    }
    return {"metadata": {"name": namespace}, "webhooks": [hook]}
