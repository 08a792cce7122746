"""A host's inventory variables, checked, and the leaves that follow from them."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ..core.errors import KeelsonError
from ..core.names import host_port, is_dns_name
from ..core.outcomes import listed, quoted
from ..core.values import as_boolean, as_list
from .identities import ANCHORS, IDENTITIES, KNOWN_PAIRS, Identity, Pair, Role, Server, Usage
from .keys import KEY_TYPES
from .messages import Leaf

_DEFAULT_API_PORT = 6443
_MAX_DAYS = 36500
_MAX_SUBJECT_BYTES = 64  # X.509's bound on a common name


@dataclass(frozen=True)
class Settings:
    root: str
    roles: tuple[Role, ...]
    key_type: str
    ca_days: int
    take_over: bool
    leaves: tuple[Leaf, ...]

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """All that could be on the host, whatever its roles are today."""
        return tuple(dict.fromkeys((*KNOWN_PAIRS, *(leaf.pair for leaf in self.leaves))))


def parse_settings(variables: Mapping[str, Any]) -> Settings:
    """The keys are the role's variables less their `pki_` prefix, and `groups`."""
    root = PurePosixPath(variables["root"])
    if not root.is_absolute():
        raise KeelsonError(f"`pki_root` must be an absolute path, not {quoted(root)}.")
    roles = tuple(role for role in Role if role.value in variables["groups"])
    key_type = _key_type(variables["key_type"], "`pki_key_type`")
    days = _days(variables["leaf_days"], "`pki_leaf_days`")
    names = _Names(variables, roles)
    leaves = [names.leaf(entry, key_type, days) for entry in IDENTITIES if set(entry.held_by) & set(roles)]
    for entry in as_list(variables["extra_certificates"]):
        leaf = _extra(entry, names, key_type, days)
        if leaf.pair.key in {pair.key for pair in (*KNOWN_PAIRS, *(other.pair for other in leaves))}:
            raise KeelsonError(f"The extra certificate {quoted(entry['name'])} has a name that is taken. Rename it.")
        leaves.append(leaf)
    for text in (text for leaf in leaves for text in (leaf.common_name, *leaf.organizations)):
        if not 0 < len(text.encode()) <= _MAX_SUBJECT_BYTES or not text.isprintable():
            raise KeelsonError(f"{quoted(text)} cannot be in a subject, which takes 1 to 64 printable bytes.")
    ca_days = _days(variables["ca_days"], "`pki_ca_days`")
    return Settings(str(root), roles, key_type, ca_days, bool(as_boolean(variables["take_over"])), tuple(leaves))


class _Names:
    """Reads each variable only when a leaf needs it, so that an etcd host needs no API endpoint."""

    def __init__(self, variables: Mapping[str, Any], roles: Sequence[Role]) -> None:
        self._variables = variables
        self._roles = roles

    def leaf(self, identity: Identity, key_type: str, days: int) -> Leaf:
        return Leaf(
            pair=identity.pair,
            issuer=identity.issuer,
            common_name=self._fill(identity.common_name)[0],
            organizations=(identity.organization,) if identity.organization else (),
            usages=identity.usages,
            sans=tuple(dict.fromkeys(san for template in identity.sans for san in self._fill(template))),
            key_type=key_type,
            days=days,
            server=self.url(identity.server) if identity.server else None,
        )

    def url(self, server: Server) -> str:
        endpoint = self._endpoint()
        if server is Server.ENDPOINT or Role.CONTROL_PLANE not in self._roles:
            return endpoint.geturl().rstrip("/")
        (address,) = self._values("address")
        is_the_endpoint = self._values("endpoint") == [address]
        port = self._variables["api_port"] or ((endpoint.port or 443) if is_the_endpoint else _DEFAULT_API_PORT)
        if not 0 < int(port) < 65536:
            raise KeelsonError("`pki_api_port` must be between 1 and 65535.")
        return f"https://{host_port(address, int(port))}"

    def _fill(self, template: str) -> list[str]:
        found = re.search(r"\{(\w+)\}", template)
        return [template.replace(found[0], value) for value in self._values(found[1])] if found else [template]

    def _values(self, placeholder: str) -> list[str]:
        if placeholder == "endpoint":
            return _hosts([self._endpoint().hostname], "`pki_api_endpoint`")
        if placeholder == "service_ip":
            return _first_address(self._required("service_cidr"))
        if placeholder.endswith("_sans"):
            return _hosts(as_list(self._variables[placeholder]), f"`pki_{placeholder}`", wildcards=True)
        variable = {"node": "node_name", "domain": "cluster_domain"}.get(placeholder, placeholder)
        return _hosts([self._required(variable)], f"`pki_{variable}`")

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


def _extra(entry: Mapping[str, Any], names: _Names, key_type: str, days: int) -> Leaf:
    name, kubeconfig = str(entry["name"]), bool(as_boolean(entry.get("kubeconfig")))
    what = f"the extra certificate {quoted(name)}"
    if not re.fullmatch(r"\w[-.\w]{0,99}" + ("" if kubeconfig else r"(/\w[-.\w]{0,99})?"), name, re.ASCII):
        raise KeelsonError(f"The name of {what} must be a plain file name, with no suffix.")
    issuer = entry.get("issuer") or "ca"
    usages = tuple(Usage(usage) for usage in dict.fromkeys(as_list(entry.get("usages") or "client")))
    sans = _hosts(as_list(entry.get("sans")), f"`sans` of {what}", wildcards=True)
    if issuer not in ANCHORS or not ANCHORS[issuer].common_name:
        raise KeelsonError(f"The issuer of {what} must be ca, etcd/ca or front-proxy-ca.")
    if Usage.SERVER in usages and not sans:
        raise KeelsonError(f"To serve TLS, {what} needs `sans`: clients ignore the common name.")
    if kubeconfig and (issuer != "ca" or Usage.CLIENT not in usages):
        raise KeelsonError(f"To be a kubeconfig, {what} needs the issuer ca and the usage client.")
    return Leaf(
        pair=Pair.of(name, kubeconfig=kubeconfig),
        issuer=issuer,
        common_name=str(entry.get("common_name") or name),
        organizations=tuple(dict.fromkeys(map(str, as_list(entry.get("organizations"))))),
        usages=usages,
        sans=tuple(dict.fromkeys(sans)),
        key_type=_key_type(entry.get("key_type") or key_type, f"`key_type` of {what}"),
        days=days if entry.get("days") is None else _days(entry["days"], f"`days` of {what}"),
        server=names.url(Server.ENDPOINT) if kubeconfig else None,
    )


def _hosts(values: Iterable[object], what: str, *, wildcards: bool = False) -> list[str]:
    """Addresses and DNS names in the one spelling that certificates use."""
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
    """The `kubernetes` Service takes its address from the first range alone, even in a dual-stack cluster."""
    try:
        return [str(ipaddress.ip_network(cidrs.split(",")[0].strip(), strict=False)[1])]
    except (ValueError, IndexError):
        raise KeelsonError(f"`pki_service_cidr` must be a range such as 10.96.0.0/12, not {quoted(cidrs)}.") from None


def _key_type(value: object, what: str) -> str:
    if str(value).lower() not in KEY_TYPES:
        raise KeelsonError(f"{what} must be one of {listed(KEY_TYPES)}, not {quoted(value)}.")
    return str(value).lower()


def _days(value: Any, what: str) -> int:
    if not 0 < int(value) <= _MAX_DAYS:
        raise KeelsonError(f"{what} must be between 1 and {_MAX_DAYS}.")
    return int(value)
