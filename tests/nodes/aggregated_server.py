"""Runs in a pod, as an aggregated API server of the kind that reads the front proxy's CA once, at its start."""

import json
import os
import socket
import ssl
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
RESOURCES = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "lived.example.com/v1", "resources": []}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = json.dumps(RESOURCES).encode()
        self.send_response(200 if self.path.startswith("/apis/lived.example.com/v1") else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    def server_bind(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)  # Its predecessor may still be ending.
        self.socket.bind(self.server_address)


def main() -> None:
    login = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
    request = urllib.request.Request(f"https://{os.environ['KUBERNETES_SERVICE_HOST']}{CONFIG_MAP}", headers=login)
    with urllib.request.urlopen(
        request, timeout=10, context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    ) as reply:
        front_proxy_ca = json.load(reply)["data"]["requestheader-client-ca-file"]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/serving/tls.crt", "/serving/tls.key")
    context.load_verify_locations(cadata=front_proxy_ca)
    context.verify_mode = ssl.CERT_REQUIRED
    server = Server(("", 8443), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    main()
