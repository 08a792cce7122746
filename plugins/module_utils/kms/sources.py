"""What to sync, in the one shape that KMSSecret resources and inline declarations are read into."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.errors import KeelsonError
from ..core.names import is_dns_label, is_dns_name
from ..core.outcomes import Ref, quoted
from ..kube.resources import CONFIG_MAPS, SECRETS, Resource
from ..zap.address import Address
from ..zap.dialing import Dialing
from .templates import Template

TARGETS = {SECRETS.kind: SECRETS, CONFIG_MAPS.kind: replace(CONFIG_MAPS, sensitive=True)}


@dataclass(frozen=True)
class Scope:
    """The values wanted from a KMS: all at a path, or just `keys`."""

    address: Address
    dialing: Dialing
    path: str
    env: str
    keys: tuple[str, ...] | None = None
    recursive: bool = False


@dataclass(frozen=True)
class Origin:
    """A KMSSecret. Two API groups can each hold one of the same name."""

    group: str
    ref: Ref
    version: str = field(default="", compare=False)
    uid: str = field(default="", compare=False)

    @property
    def resource(self) -> Resource:
        return Resource(self.group, self.version, "kmssecrets", self.ref.kind)


@dataclass(frozen=True, repr=False)
class Shape:
    """How the values become a target's keys."""

    templates: Mapping[str, Template] = field(default_factory=dict)
    include_all: bool = True
    rename: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, templates: Mapping[str, Any] | None, rename: Mapping[str, Any], *, include_all: bool) -> Shape:
        parsed = {checked_key(key): Template.parse(key, text) for key, text in (templates or {}).items()}
        return cls(parsed, include_all or not parsed, {str(name): checked_key(key) for name, key in rename.items()})

    def narrowed(self, scope: Scope) -> Scope:
        """Values that nothing uses stay in the KMS."""
        used = {name for template in self.templates.values() for name, _field in template.references}
        return scope if self.include_all or scope.keys else replace(scope, keys=tuple(sorted(used)))


@dataclass(frozen=True, repr=False)
class Source:
    origin: Origin | None  # None for an inline declaration
    target: Ref
    type: str
    scope: Scope
    shape: Shape = field(default_factory=Shape)
    owned: bool = False  # deleted with its resource
    merge: bool = False
    absent: bool = False

    def __str__(self) -> str:
        return str(self.origin.ref if self.origin else "an entry of `secrets`")


def is_secret_key(name: str) -> bool:
    return re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", name) is not None and name != "." and not name.startswith("..")


def checked_key(key: object) -> str:
    if not isinstance(key, str) or not is_secret_key(key):
        raise KeelsonError(f"{quoted(key)} cannot be a key of a Secret. Use letters, digits, '-', '_' and '.'.")
    return key


def checked_keys(keys: list[Any] | None) -> tuple[str, ...] | None:
    if keys == []:
        raise KeelsonError("`keys` is empty. Name some, or leave it out to sync the whole path.")
    return None if keys is None else tuple(sorted(set(map(checked_key, keys))))


def checked_ref(ref: Ref) -> Ref:
    if not is_dns_label(ref.namespace) or not is_dns_name(ref.name):
        raise KeelsonError(f"{quoted(ref.path)} cannot name a {ref.kind}. Use lower-case letters, digits, '-' and '.'.")
    return ref
