"""A loopback proxy to the real API server, which logs requests and can spoil them."""

import json

from tests.sandbox.faulty_http import FaultyServer
from tests.sandbox.kubelet import report


def status(code, message="", **headers):
    return code, json.dumps({"kind": "Status", "code": code, "message": message}).encode(), headers


class Proxy(FaultyServer):
    def __init__(self, api):
        super().__init__()
        self.api = api

    def answer(self, request):
        headers = {name: request.headers[name] for name in ("Accept", "Content-Type") if name in request.headers}
        url = f"{self.api.url}{request.path}?{request.query}"
        response = self.api.pool.request(request.method, url, body=request.body or None, headers=headers)
        return response.status, response.data, {}


class RollingProxy(Proxy):
    """Also ends each Deployment's rollout before it answers the write, so that a wait takes one request."""

    crashes = False

    def answer(self, request):
        code, body, headers = super().answer(request)
        if code == 200 and request.method == "PUT" and request.is_write and "/deployments/" in request.path:
            workload = json.loads(body)
            is_restart = "annotations" in workload["spec"]["template"]["metadata"]
            report(self.api, workload, is_healthy=not (self.crashes and is_restart))
        return code, body, headers
