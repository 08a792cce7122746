"""Says where a rule sends requests: something that cloudflared understands, or a Kubernetes Service."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...core.errors import KeelsonError
from ...core.names import host_port, is_dns_label
from ...core.outcomes import Ref
from ...core.text import listed, quoted
from ...kube.resources import SERVICES, Object

SCHEMES = ("http", "https", "ws", "wss", "tcp", "ssh", "rdp", "smb")
_BUILT_IN = r"http_status:[1-9][0-9]{2}|unix(\+tls)?:.+|hello[-_]world|bastion|socks-proxy"
_NOT_IN_URL = r"[\s?#{}|\\^`]|%(?!25)"  # Among these are the marks of a variable that nothing has filled in.


@dataclass(frozen=True)
class ServicePort:
    ref: Ref
    port: str  # It is a number or a name.
    scheme: str = "http"
    suffix: str = ".svc"
    via_load_balancer: bool = False  # This counts only if the Service has one.


def parse_url(text: str) -> str:
    text = text.strip()
    if re.fullmatch(_BUILT_IN, text):
        return text
    with suppress(ValueError):
        url = urlsplit(text)
        if url.path and url.hostname:
            raise KeelsonError("its service must have no path, not even a closing /")
        if url.scheme and url.hostname and url.port != 0 and "@" not in url.netloc and not re.search(_NOT_IN_URL, text):
            return text
    # It is not quoted: a URL can hold a password.
    raise KeelsonError("its service must be a URL such as http://web:80, http_status:404, or a Service's name and port")


def parse_service(given: Mapping[str, object], namespace: str | None, *, via_load_balancer: bool) -> ServicePort:
    if unknown := given.keys() - {"name", "namespace", "port", "protocol"}:
        raise KeelsonError(
            f"its service has no key {listed(map(quoted, unknown))}; use name, namespace, port and protocol"
        )
    ref = Ref(SERVICES.kind, str(given.get("namespace") or namespace or ""), str(given.get("name") or ""))
    scheme = str(given.get("protocol") or "http").lower()
    if not (is_dns_label(ref.namespace) and is_dns_label(ref.name) and given.get("port")):
        raise KeelsonError("its service needs a valid name, namespace and port")
    if scheme not in SCHEMES:
        raise KeelsonError(f"its service's protocol must be one of {listed(SCHEMES)}")
    return ServicePort(ref, str(given["port"]), scheme, via_load_balancer=via_load_balancer)


def resolve(target: ServicePort, service: Object | None) -> str:
    if service is None:
        raise KeelsonError(f"{target.ref} does not exist. Create it, or correct the rule.")
    host = f"{target.ref.name}.{target.ref.namespace}{target.suffix}"
    if target.via_load_balancer and service["spec"]["type"] == "LoadBalancer":
        first = (service.get("status", {}).get("loadBalancer", {}).get("ingress") or [{}])[0]
        host = first.get("ip") or first.get("hostname")
        if not host:
            raise KeelsonError(f"{target.ref} is a LoadBalancer that has no address yet. Run again when it has one.")
    return f"{target.scheme}://{host_port(host, _port(target, service['spec']))}"


def _described(port: Object) -> str:
    return f"{port['port']} ({port['name']})" if "name" in port else str(port["port"])


def _port(target: ServicePort, spec: Object) -> int:
    ports = [port for port in spec.get("ports") or () if port["protocol"] == "TCP"]
    if not spec.get("ports") and target.port.isdecimal():  # An ExternalName or headless Service need list none.
        return int(target.port)
    port = next((port for port in ports if target.port in (str(port["port"]), port.get("name"))), None)
    if port is None:
        offered = listed(map(_described, ports))
        raise KeelsonError(f"{target.ref} has no TCP port {quoted(target.port)}. It has: {offered or 'none'}.")
    # Nothing maps a headless Service's ports: its name leads straight to the pods.
    number = port["targetPort"] if spec.get("clusterIP") == "None" else port["port"]
    if not isinstance(number, int):
        raise KeelsonError(f"{target.ref} is headless and its targetPort is a name. Give a URL with the pods' port.")
    return number
