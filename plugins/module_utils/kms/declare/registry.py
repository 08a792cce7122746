"""Builds the pull secret for a container registry."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import quoted

PULL_SECRET_TYPE = "kubernetes.io/dockerconfigjson"
PULL_SECRET_KEY = ".dockerconfigjson"
_PARTS = ("server", "username", "password")


@dataclass(frozen=True, repr=False)
class Registry:
    given: Mapping[str, str]  # The parts that the entry spells out.
    stored: Mapping[str, str]  # The other parts, each with its name in the store.

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Registry:
        given = {part: options[part] for part in _PARTS if options.get(part) is not None}
        for part in given:
            if options[f"{part}_key"] is not None:
                raise KeelsonError(f"`registry` has both `{part}` and `{part}_key`. Keep one.")
        return cls(given, {part: options[f"{part}_key"] or part for part in _PARTS if part not in given})

    @property
    def required_names(self) -> list[str]:
        return list(self.stored.values())

    def docker_config(self, values: Mapping[str, bytes]) -> bytes:
        """Returns the same JSON as `kubectl create secret docker-registry`."""
        server, username, password = (self._part(part, values) for part in _PARTS)
        if ":" in username or username != username.strip() or server != server.strip():
            raise KeelsonError(
                "The registry's server or user has space around it, or the user has a colon. Correct it."
            )
        auth = base64.b64encode(f"{username}:{password}".encode()).decode()
        login = {"username": username, "password": password, "auth": auth}
        return json.dumps({"auths": {server: login}}, separators=(",", ":"), ensure_ascii=False).encode()

    def _part(self, part: str, values: Mapping[str, bytes]) -> str:
        if part in self.given:
            text = self.given[part]
        elif self.stored[part] not in values:
            raise KeelsonError(
                f"The registry's {part} is to come from {quoted(self.stored[part])}, which is not among the values "
                f"read. Add it, or set `{part}_key`."
            )
        else:
            try:
                text = values[self.stored[part]].decode()
            except UnicodeError:
                raise KeelsonError(f"The registry's {part} is not text. Correct it in the store.") from None
        if not text:
            raise KeelsonError(f"The registry's {part} is empty. Give it a value.")
        return text
