"""A loopback proxy to the real API server, which logs requests and can spoil them."""

import json

from tests.sandbox.faulty_http import FaultyServer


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
