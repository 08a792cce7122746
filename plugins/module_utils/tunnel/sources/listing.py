"""Reads one entry of `hostnames_from`, and lists the hostnames of the objects that it selects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.document import at
from ...core.errors import KeelsonError
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.client import KubeClient
from ...kube.resources import Object, Resource, annotations_of
from ..spec.rules import IngressRule, hostnames_among, parse_hostname, parse_rule

_INGRESSES = Resource("networking.k8s.io", "v1", "ingresses", "Ingress")
_ROUTES = Resource("gateway.networking.k8s.io", "v1", "httproutes", "HTTPRoute")
_GATEWAYS = Resource("gateway.networking.k8s.io", "v1", "gateways", "Gateway")


@dataclass(frozen=True)
class HostnameSource:
    kind: str
    domains: tuple[str, ...]
    rule: IngressRule  # Each hostname gets a copy of this.
    namespace: str = ""
    label_selector: str = ""
    ingress_class: str = ""
    gateway: str = ""

    @classmethod
    def parse(cls, given: Mapping[str, Any], connector_namespace: str | None) -> HostnameSource:
        selectors = {
            key: (given[key] or "").strip() for key in ("namespace", "label_selector", "ingress_class", "gateway")
        }
        own, other = ("ingress_class", "gateway") if given["kind"] == "Ingress" else ("gateway", "ingress_class")
        try:
            if selectors[other] or not (selectors[own] or selectors["label_selector"]):
                raise KeelsonError(f"it needs label_selector or {own}, and takes no {other}")
            if selectors["gateway"] and "/" not in selectors["gateway"]:
                raise KeelsonError("its gateway must be written as namespace/name")
            domains = tuple(map(parse_hostname, given["domains"]))
            if not domains:
                raise KeelsonError("it needs `domains`, or any object could claim any name")
            rule = parse_rule({**given, "hostname": domains[0]}, connector_namespace)
        except KeelsonError as error:
            raise KeelsonError(f"In `hostnames_from`, {str(error).removesuffix('.')}.") from None
        return cls(given["kind"], domains, rule, **selectors)

    def allows(self, hostname: str) -> bool:
        """A domain allows itself and all below it. With *. before it, it allows only what is below."""
        return any(f".{hostname}".endswith(domain[1:] if domain[0] == "*" else f".{domain}") for domain in self.domains)


def list_hostnames(client: KubeClient, source: HostnameSource) -> tuple[set[str], list[str]]:
    """Returns the allowed hostnames, and a warning for each one that was left out."""
    found = _of_ingresses(client, source) if source.kind == "Ingress" else _of_routes(client, source)
    hostnames, warnings = set(), []
    for ref, text in found:
        names = hostnames_among([text]) if text else ()
        if names and source.allows(names[0]):
            hostnames.add(names[0])
        elif text:
            warnings.append(f"{ref} names {quoted(text)}, which is outside `domains`, so it is not published.")
        else:
            warnings.append(f"{ref} takes any hostname, and that is not published.")
    return hostnames, warnings


def _of_ingresses(client: KubeClient, source: HostnameSource) -> Iterator[tuple[Ref, object]]:
    for ingress in client.list_all(_INGRESSES, source.namespace, source.label_selector):
        its_class = at(ingress, "spec.ingressClassName") or annotations_of(ingress).get("kubernetes.io/ingress.class")
        if source.ingress_class in ("", its_class):
            for rule in at(ingress, "spec.rules") or [{}]:
                yield _INGRESSES.ref(ingress), rule.get("host")


def _of_routes(client: KubeClient, source: HostnameSource) -> Iterator[tuple[Ref, object]]:
    routes = client.list_all(_ROUTES, source.namespace, source.label_selector)
    gateways = {_GATEWAYS.ref(gateway).path: gateway for gateway in client.list_all(_GATEWAYS)} if routes else {}
    for route in routes:
        ref = _ROUTES.ref(route)
        for parent in _accepting_parents(route):
            path = f"{parent.get('namespace') or ref.namespace}/{parent.get('name')}"
            listeners = at(gateways.get(path), "spec.listeners") if source.gateway in ("", path) else None
            for listener in listeners or ():
                if _is_attached(parent, listener):
                    names = _shared_names(at(route, "spec.hostnames"), listener.get("hostname"))
                    yield from ((ref, name) for name in names)


def _accepting_parents(route: Object) -> list[Object]:
    """The Gateway's own verdict covers its `allowedRoutes`."""
    return [
        status["parentRef"]
        for status in at(route, "status.parents") or ()
        if any((one.get("type"), one.get("status")) == ("Accepted", "True") for one in status.get("conditions") or ())
        and status["parentRef"].get("kind", "Gateway") == "Gateway"
    ]


def _is_attached(parent: Object, listener: Object) -> bool:
    is_named = parent.get("sectionName") in (None, listener.get("name")) and parent.get("port") in (
        None,
        listener.get("port"),
    )
    return is_named and listener.get("protocol") in (None, "HTTP", "HTTPS")


def _shared_names(own: Sequence[str] | None, listener: str | None) -> list[str | None]:
    if not own:
        return [listener]
    within = [name for name in own if IngressRule("", listener).takes(name)]
    return [*within, *([listener] if listener and any(IngressRule("", name).takes(listener) for name in own) else [])]
