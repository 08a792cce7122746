"""Tells whether an Application deploys to the connected cluster, which Argo CD can know by a URL or by a name."""

from __future__ import annotations

import re
from base64 import b64decode
from dataclasses import dataclass
from functools import cached_property

from ...core.document import at
from ...kube.client import KubeClient
from ...kube.errors import ForbiddenError
from ...kube.resources import SECRETS, Object

OWN_URL = "https://kubernetes.default.svc"
_OWN_NAME = "in-cluster"


def destination_of(application: Object) -> str:
    return str(at(application, "spec.destination.server") or at(application, "spec.destination.name") or "")


@dataclass
class Destinations:
    argocd: KubeClient
    argocd_namespace: str

    def are_same(self, first: str, second: str) -> bool | None:
        """Compares two names or URLs. It returns None if a name cannot be looked up."""
        if "://" not in first and "://" not in second:
            return first == second
        urls = [self._url_of(first), self._url_of(second)]
        return None if None in urls else urls[0] == urls[1]

    def _url_of(self, destination: str) -> str | None:
        if destination == _OWN_NAME:
            return OWN_URL
        url = destination if "://" in destination else self._registered.get(destination)
        return url and re.sub(r"(?:(?<=\.svc)\.cluster\.local)?(?::443)?/*$", "", url, count=1)

    @cached_property
    def _registered(self) -> dict[str, str]:
        """Returns each cluster's URL by its name. These Secrets also hold logins, so they are read only on need."""
        try:
            secrets = self.argocd.list_all(SECRETS, self.argocd_namespace, "argocd.argoproj.io/secret-type=cluster")
        except ForbiddenError:
            return {}
        return {_text(secret, "name"): _text(secret, "server") for secret in secrets}


def _text(secret: Object, key: str) -> str:
    return b64decode(at(secret, f"data.{key}") or "").decode(errors="replace")
