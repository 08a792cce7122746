"""Finds where a cluster serves any kind."""

from __future__ import annotations

import re
from contextlib import suppress
from threading import Lock

from ..core.errors import KeelsonError
from ..core.text import quoted
from .client import KubeClient
from .errors import NotServedError
from .resources import Object, Resource


class Discovery:
    """Asks once for each API version."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._served: dict[str, list[Object]] = {}
        self._lock = Lock()

    def find(self, api_version: str, kind: str) -> tuple[Resource, bool]:
        """Returns the kind's resource, and whether it is namespaced."""
        group, _slash, version = api_version.rpartition("/")
        for entry in self._entries(api_version):
            if entry["kind"] == kind and "/" not in entry["name"]:
                # Any kind's fields may hold a secret, so the server's words about it are withheld.
                return Resource(group, version, entry["name"], kind, sensitive=True), entry["namespaced"]
        raise NotServedError(f"The cluster serves no {quoted(kind)} in {api_version}. Check both, or install its CRD.")

    def find_in_group(self, group: str, kind: str) -> tuple[Resource, bool]:
        """Finds a kind at the first version that serves it, and tries the preferred version first."""
        for api_version in self._client.versions_of(group) if group else ["v1"]:
            with suppress(NotServedError):
                return self.find(api_version, kind)
        raise NotServedError(f"The cluster serves no {quoted(kind)} in the group {quoted(group)}. Check both.")

    def _entries(self, api_version: str) -> list[Object]:
        if not re.fullmatch(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*", api_version):
            raise KeelsonError(f"{quoted(api_version)} is not an API version, such as apps/v1.")
        with self._lock:
            if api_version not in self._served:
                try:
                    self._served[api_version] = self._client.discover(api_version)
                except NotServedError:
                    self._served[api_version] = []
            return self._served[api_version]
