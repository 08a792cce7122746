"""Defines what one tunnel should be, whether a task or a resource says so."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...cloudflare.tunnels import REMOTE
from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.names import is_dns_label, is_dns_name
from ...core.outcomes import Ref
from ...core.quantities import parse_quantity
from ...core.text import quoted
from ...kube.resources import Object
from .audience import Audience
from .hostname_sources import HostnameSource
from .ownership import Owner
from .rules import IngressRule, parse_hostname

IMAGE = "cloudflare/cloudflared:2026.11.2"
_MAX_REPLICAS = 25  # Cloudflare takes no more for one tunnel.
OBJECT_SUFFIX = "-cf-tunnel"  # cloudflare-tunnel-operator uses this too, so its objects are found in place.
CONSENTS = ("take_over", "allow_stranding", "allow_access_removal", "allow_everyone", "allow_unserved", "allow_removal")
_RESOURCES = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}}


@dataclass(frozen=True)
class TaskChoices:
    """The runner's choices, which hold for every tunnel of a task."""

    zones: tuple[str, ...] | None = None
    take_over: Consent = field(default_factory=Consent)
    allow_stranding: Consent = field(default_factory=Consent)
    allow_access_removal: Consent = field(default_factory=Consent)
    allow_everyone: Consent = field(default_factory=Consent)
    allow_unserved: Consent = field(default_factory=Consent)
    allow_removal: Consent = field(default_factory=Consent)
    max_removals: int | None = None
    drop_connections: bool = False
    wait: bool | None = None  # None waits for a connector that we run.
    wait_timeout: float = 300

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> TaskChoices:
        try:
            zones = None if params["zones"] is None else tuple(map(parse_hostname, params["zones"]))
        except KeelsonError as error:
            raise KeelsonError(f"In `zones`, {error}.") from None
        return cls(
            zones=zones,
            **{option: Consent.parse(option, params[option]) for option in CONSENTS},
            max_removals=params["max_removals"],
            drop_connections=params["drop_connections"],
            wait=params["wait"],
            wait_timeout=params["wait_timeout"],
        )


@dataclass(frozen=True)
class Connector:
    namespace: str
    name: str
    replicas: int | None = None  # None leaves the count to others
    image: str = IMAGE
    pull_policy: str = "IfNotPresent"
    resources: Object = field(default_factory=lambda: _RESOURCES)
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    protocol: str | None = None  # None keeps what the connector has.
    controller: Object | None = None  # This is an owner reference.

    def __post_init__(self) -> None:
        if not is_dns_label(self.namespace) or not is_dns_name(self.name):
            raise KeelsonError(
                f"{quoted(self.ref('').path)} cannot name the connector's objects. Set `connector.name`."
            )
        if (self.replicas or 0) < 0 or not self.image or self.image != "".join(self.image.split()):
            raise KeelsonError("The connector needs 0 or more replicas, and an image name with no spaces.")
        if (self.replicas or 0) > _MAX_REPLICAS:
            raise KeelsonError(f"Cloudflare takes at most {_MAX_REPLICAS} replicas for one tunnel. Lower `replicas`.")
        if self.pull_policy not in ("Always", "IfNotPresent", "Never"):
            raise KeelsonError("The connector's pull policy must be Always, IfNotPresent or Never.")
        self._check_resources()

    def _check_resources(self) -> None:
        for section, amounts in self.resources.items():
            is_known = section in ("requests", "limits") and isinstance(amounts, dict)
            if not is_known or any(parse_quantity(amount) is None for amount in amounts.values()):
                raise KeelsonError("`connector.resources` takes `requests` and `limits`, each a mapping of quantities.")
        for name, limit in self.resources.get("limits", {}).items():
            if (parse_quantity(self.resources.get("requests", {}).get(name)) or 0) > (parse_quantity(limit) or 0):
                raise KeelsonError(f"`connector.resources` requests more {quoted(name)} than its limit.")

    def ref(self, kind: str) -> Ref:
        return Ref(kind, self.namespace, self.name)


@dataclass(frozen=True, repr=False)
class Spec:
    name: str
    owner: Owner
    policy: TaskChoices
    present: bool = True
    rules: tuple[IngressRule, ...] = ()
    config_src: str | None = None  # None keeps an existing tunnel's
    default_config_src: str = REMOTE
    secret: str | None = None
    connector: Connector | None = None
    credentials_file: str | None = None
    former_name: str | None = None
    former_hostnames: tuple[str, ...] = ()  # On removal, their zones are searched whatever `zones` says.
    manages_dns: bool = True
    had_access: bool = False  # On removal, the rules that are still given have `access`.
    sources: tuple[HostnameSource, ...] = ()
    # Resources only:
    recorded_id: str | None = None
    zone: str | None = None
    legacy_rule: IngressRule | None = None  # This rule is kept where cloudflare-tunnel-operator's catch-all is found.

    @property
    def ref(self) -> Ref:
        return Ref("Tunnel", "", self.name)

    @property
    def namespace(self) -> str | None:
        return self.connector.namespace if self.connector else None

    def with_owner(self, cluster_id: str | None) -> Spec:
        """Completes a task's spec, once it is known which cluster its connector runs in."""
        return replace(self, owner=Owner.of("task", self.name, cluster_id, self.namespace, self.former_name))

    @property
    def needs_token(self) -> bool:
        """Returns whether the tunnel's token is used. Only then is it read, since that takes the right to
        edit the tunnel.
        """
        return bool(self.connector or self.credentials_file or self.secret)

    @property
    def must_serve(self) -> bool:
        is_stopped = self.connector is not None and self.connector.replicas == 0
        return self.present and not is_stopped and not self.policy.allow_unserved.covers(self.owner.label)

    @property
    def awaits_connector(self) -> bool:
        return self.must_serve and (self.connector is not None if self.policy.wait is None else self.policy.wait)

    @property
    def hostnames(self) -> tuple[str, ...]:
        """Returns the names that are to get a record."""
        names = (rule.hostname for rule in self.rules if rule.hostname and rule.hostname not in self.without_dns)
        return tuple(dict.fromkeys(names))

    @cached_property
    def without_dns(self) -> frozenset[str | None]:
        return frozenset(rule.hostname for rule in self.rules if not (rule.wants_dns and self.manages_dns))

    @cached_property
    def audiences(self) -> dict[str, Audience]:
        return {rule.hostname: rule.audience for rule in self.rules if rule.hostname and rule.audience}

    def is_guarded(self, hostname: str) -> bool:
        return any((rule.audience or rule.checks_access) and rule.takes(hostname) for rule in self.rules)


def parse_secret(text: str | None) -> str | None:
    if text is None:
        return None
    with suppress(ValueError):
        if len(secret := base64.b64decode("".join(text.split()), validate=True)) >= 32:
            return base64.b64encode(secret).decode()
    raise KeelsonError("A tunnel's secret must be 32 or more bytes in base64, as from `openssl rand -base64 32`.")
