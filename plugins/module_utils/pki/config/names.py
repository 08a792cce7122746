"""Fills a layout's names and addresses from a host's variables."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ...core.errors import KeelsonError
from ...core.names import host_port, is_dns_name
from ...core.text import quoted
from ...core.values import as_list
from ..model.layout import DialledServer, HostGroup

_DEFAULT_API_PORT = 6443


class Names:
    """The names of one host. A variable is read only when a leaf needs it, so an etcd host needs no API endpoint."""

    def __init__(self, variables: Mapping[str, Any], groups: Sequence[HostGroup]) -> None:
        self._variables = variables
        self._groups = groups

    def url(self, server: DialledServer) -> str:
        endpoint = self._endpoint()
        if server is DialledServer.ENDPOINT or HostGroup.CONTROL_PLANE not in self._groups:
            return endpoint.geturl().rstrip("/")
        return f"https://{host_port(self.fill('{address}')[0], self.api_port())}"

    def api_port(self) -> int:
        """Returns the port of the host's own API server."""
        is_the_endpoint = self._values("endpoint") == self._values("address")
        usual = (self._endpoint().port or 443) if is_the_endpoint else _DEFAULT_API_PORT
        if not 0 < (port := int(self._variables["api_port"] or usual)) < 65536:
            raise KeelsonError("`pki_api_port` must be between 1 and 65535.")
        return port

    def fill(self, template: str) -> list[str]:
        """Returns the names that a template such as `{address}` stands for, which can be none or several."""
        found = re.search(r"\{(\w+)\}", template)
        return [template.replace(found[0], value) for value in self._values(found[1])] if found else [template]

    def _values(self, placeholder: str) -> list[str]:
        if placeholder == "endpoint":
            return checked_hosts([self._endpoint().hostname], "`pki_api_endpoint`")
        if placeholder == "short_node":
            return [self._values("node")[0].partition(".")[0]]
        if placeholder == "service_ip":
            return _first_address(self._required("service_cidr"))
        if placeholder.endswith("_sans"):
            return checked_hosts(as_list(self._variables[placeholder]), f"`pki_{placeholder}`", wildcards=True)
        if placeholder == "node" and re.fullmatch(r"\d+(\.\d+)*", self._required("node_name")):
            return [self._required("node_name")]  # Kubernetes takes a name of digits alone, which is no mistyped IP.
        variable = {"node": "node_name", "domain": "cluster_domain"}.get(placeholder, placeholder)
        return checked_hosts([self._required(variable)], f"`pki_{variable}`")

    def _endpoint(self) -> SplitResult:
        with suppress(ValueError):
            url = urlsplit(self._required("api_endpoint").strip())
            if url.scheme == "https" and url.hostname and url.port != 0 and not (url.username or url.query):
                return url
        raise KeelsonError("`pki_api_endpoint` must be a URL such as https://api.example.com:6443.")

    def _required(self, name: str) -> str:
        if not self._variables[name]:
            raise KeelsonError(f"`pki_{name}` is not set. Set it in the inventory.")
        return str(self._variables[name])


def checked_hosts(values: Iterable[object], what: str, *, wildcards: bool = False) -> list[str]:
    """Returns addresses and DNS names in the one spelling that certificates use."""
    hosts = []
    for value in values:
        text = str(value).strip()
        try:
            hosts.append(str(ipaddress.ip_address(text.strip("[]"))))
        except ValueError:
            with suppress(UnicodeError):
                text = text.removesuffix(".").encode("idna").decode().lower()
            if not is_dns_name(text.removeprefix("*.") if wildcards else text) or re.fullmatch(r"[\d.]+", text):
                raise KeelsonError(f"{quoted(value)} in {what} is neither an IP address nor a DNS name.") from None
            hosts.append(text)
    return hosts


def _first_address(cidrs: str) -> list[str]:
    """Returns the address of the `kubernetes` Service, which comes from the first range even in a dual-stack
    cluster.
    """
    try:
        return [str(ipaddress.ip_network(cidrs.split(",")[0].strip(), strict=False)[1])]
    except (ValueError, IndexError):
        raise KeelsonError(f"`pki_service_cidr` must be a range such as 10.96.0.0/12, not {quoted(cidrs)}.") from None
