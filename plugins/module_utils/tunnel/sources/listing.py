"""Lists the hostnames of the objects that an entry of `hostnames_from` selects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ...core.document import at
from ...core.errors import KeelsonError
from ...core.notices import Code, Notice
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.client import KubeClient
from ...kube.resources import Object, Resource, annotations_of
from ..spec.hostname_sources import HostnameSource
from ..spec.rules import IngressRule, hostnames_among

_INGRESSES = Resource("networking.k8s.io", "v1", "ingresses", "Ingress")
_ROUTES = Resource("gateway.networking.k8s.io", "v1", "httproutes", "HTTPRoute")
_GATEWAYS = Resource("gateway.networking.k8s.io", "v1", "gateways", "Gateway")
_LISTENER_SETS = {
    "ListenerSet": Resource("gateway.networking.k8s.io", "v1", "listenersets", "ListenerSet"),
    "XListenerSet": Resource("gateway.networking.x-k8s.io", "v1alpha1", "xlistenersets", "XListenerSet"),
}


@dataclass(frozen=True)
class Listing:
    source: HostnameSource
    hostnames: set[str]
    warnings: list[Notice]

    @property
    def rules(self) -> list[IngressRule]:
        return [replace(self.source.rule, hostname=name) for name in sorted(self.hostnames)]


def list_hostnames(client: KubeClient, source: HostnameSource) -> Listing:
    claims = _of_ingresses(client, source) if source.kind == "Ingress" else _of_routes(client, source)
    hostnames, warnings = set(), []
    for ref, text in claims:
        names = hostnames_among([text]) if text else ()
        if names and source.allows(names[0]):
            hostnames.add(names[0])
        elif text:
            warnings.append(f"{ref} names {quoted(text)}, which is outside `domains`, so it is not published.")
        else:
            warnings.append(f"{ref} takes any hostname, and that is not published.")
    nothing = Code.TUNNEL_NOTHING_LISTED.notice(f"`hostnames_from` found no {source.kind} with a hostname.")
    notices = list(map(Code.TUNNEL_NAME_NOT_TAKEN.notice, warnings))
    return Listing(source, hostnames, notices if hostnames else [*notices, nothing])


def _of_ingresses(client: KubeClient, source: HostnameSource) -> Iterator[tuple[Ref, object]]:
    for ingress in client.list_all(_INGRESSES, source.namespace, source.label_selector):
        its_class = at(ingress, "spec.ingressClassName") or annotations_of(ingress).get("kubernetes.io/ingress.class")
        if source.ingress_class in ("", its_class):
            for rule in at(ingress, "spec.rules") or [{}]:
                yield _INGRESSES.ref(ingress), rule.get("host")


def _of_routes(client: KubeClient, source: HostnameSource) -> Iterator[tuple[Ref, object]]:
    @cache
    def by_path(resource: Resource) -> dict[str, Object]:
        return {resource.ref(obj).path: obj for obj in client.list_all(resource)}

    def listeners_of(route: Ref, parent: Object) -> list[Object]:
        kind, path = parent.get("kind", _GATEWAYS.kind), _path_of(parent, route.namespace)
        if kind == _GATEWAYS.kind:
            holder, gateway = by_path(_GATEWAYS).get(path), path
        elif kind in _LISTENER_SETS:
            holder = by_path(_LISTENER_SETS[kind]).get(path)
            if holder is None or not _is_accepted(holder.get("status") or {}):
                return []
            gateway = _path_of(holder["spec"]["parentRef"], holder["metadata"]["namespace"])
        else:
            raise KeelsonError(
                f"{route} was accepted by a {quoted(kind)}, whose hostnames we cannot work out. "
                "Leave it out with `label_selector`, and give its names in `ingress`."
            )
        return (at(holder, "spec.listeners") or []) if source.gateway in ("", gateway) else []

    for route in client.list_all(_ROUTES, source.namespace, source.label_selector):
        ref = _ROUTES.ref(route)
        for parent in _accepting_parents(route):
            for listener in listeners_of(ref, parent):
                if _is_attached(parent, listener):
                    names = _shared_names(at(route, "spec.hostnames"), listener.get("hostname"))
                    yield from ((ref, name) for name in names)


def _path_of(parent: Object, own_namespace: str) -> str:
    return f"{parent.get('namespace') or own_namespace}/{parent.get('name')}"


def _accepting_parents(route: Object) -> list[Object]:
    """The parent's own verdict covers its `allowedRoutes`. A mesh's parents take no traffic from outside."""
    parents = [status["parentRef"] for status in at(route, "status.parents") or () if _is_accepted(status)]
    return [parent for parent in parents if parent.get("kind") not in ("Service", "ServiceEntry")]


def _is_accepted(status: Object) -> bool:
    conditions = status.get("conditions") or ()
    return any(condition.get("type") == "Accepted" and condition.get("status") == "True" for condition in conditions)


def _is_attached(parent: Object, listener: Object) -> bool:
    has_its_name = parent.get("sectionName") in (None, listener.get("name"))
    has_its_port = parent.get("port") in (None, listener.get("port"))
    return has_its_name and has_its_port and listener.get("protocol") in (None, "HTTP", "HTTPS")


def _shared_names(own: Sequence[str] | None, listener: str | None) -> list[str | None]:
    if not own:
        return [listener]
    within = [name for name in own if IngressRule("", listener).takes(name)]
    return [*within, *([listener] if listener and any(IngressRule("", name).takes(listener) for name in own) else [])]
