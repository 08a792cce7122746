"""Serves Helm charts on loopback, as a chart repository and as the read side of an OCI registry."""

from __future__ import annotations

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Mapping
from typing import Any

import yaml

from .faulty_http import Answer, FaultyServer, Seen

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CONFIG, _LAYER = "application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


class ChartServer(FaultyServer):
    def __init__(self) -> None:
        super().__init__()
        self.RequestHandlerClass = type("Handler", (self.RequestHandlerClass,), {"do_HEAD": _head})  # type: ignore[arg-type]
        self.registry = f"oci://127.0.0.1:{self.server_port}/charts"
        self.archives: dict[tuple[str, str], bytes] = {}
        self.address_prefix = ""  # The index has this before each archive's name.
        self.authorization: str | None = None

    def add(self, name: str, version: str, files: Mapping[str, str | bytes]) -> None:
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as tar:
            for path, text in {"Chart.yaml": json.dumps(_metadata(name, version)), **files}.items():
                data = text.encode() if isinstance(text, str) else text
                member = tarfile.TarInfo(f"{name}/{path}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
        self.archives[name, version] = content.getvalue()

    def answer(self, request: Seen) -> Answer:
        if self.authorization not in (None, request.headers.get("Authorization")):
            return 401, b"", {}
        files = {f"/{name}-{version}.tgz": archive for (name, version), archive in self.archives.items()}
        files["/index.yaml"] = self._index()
        if request.path in files:
            return 200, files[request.path], {}
        route = re.fullmatch(r"/v2/charts/([-\w]+)/(\w+)/(.+)", request.path)
        return self._from_registry(*route.groups()) if route else (404, b"", {})

    def _index(self) -> bytes:
        entries: dict[str, list[object]] = {}
        for name, version in self.archives:
            urls = [f"{self.address_prefix}{name}-{version}.tgz"]
            entries.setdefault(name, []).append({**_metadata(name, version), "urls": urls})
        return yaml.safe_dump({"apiVersion": "v1", "entries": entries}).encode()

    def _from_registry(self, name: str, kind: str, reference: str) -> Answer:
        versions = [version for other, version in self.archives if other == name]
        if kind == "tags":
            return 200, json.dumps({"name": name, "tags": versions}).encode(), {}
        for version in versions:
            config, archive = json.dumps(_metadata(name, version)).encode(), self.archives[name, version]
            parts = {"config": _descriptor(_CONFIG, config), "layers": [_descriptor(_LAYER, archive)]}
            manifest = json.dumps({"schemaVersion": 2, "mediaType": _MANIFEST, **parts}).encode()
            for content in (manifest, config, archive):
                if reference == _digest(content) or (reference == version and content is manifest):
                    media_type = _MANIFEST if content is manifest else "application/octet-stream"
                    return 200, content, {"Content-Type": media_type, "Docker-Content-Digest": _digest(content)}
        return 404, b"", {}


def _head(handler: Any) -> None:
    code, content, headers = handler.server.answer(Seen("HEAD", handler.path, "", dict(handler.headers), b""))
    handler.send_response(code)
    for name, value in {**headers, "Content-Length": len(content)}.items():
        handler.send_header(name, str(value))
    handler.end_headers()


def _metadata(name: str, version: str) -> dict[str, str]:
    return {"apiVersion": "v2", "name": name, "version": version}


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _descriptor(media_type: str, content: bytes) -> dict[str, object]:
    return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}
