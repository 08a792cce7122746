"""Defines what to sync, in the one shape that KMSSecret resources and entries of `secrets` are read into."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...core.errors import KeelsonError
from ...core.names import is_dns_label, is_dns_name, is_within
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.resources import CONFIG_MAPS, SECRETS, Resource
from ..stores.base import Scope, is_secret_key
from ..templates.template import Template
from .registry import Registry
from .rewrites import Rewrite

TARGETS = {SECRETS.kind: SECRETS, CONFIG_MAPS.kind: replace(CONFIG_MAPS, sensitive=True)}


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
class Input:
    """One path that a target draws on, and what is done to its names before they meet those of other paths."""

    scope: Scope
    rename: Mapping[str, str] = field(default_factory=dict)
    split_json: tuple[str, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    overrides: bool = False  # Its values replace those of earlier paths, where that would otherwise be an error.
    decodes_b64: bool = False  # A value named X.b64 is decoded into X.


@dataclass(frozen=True, repr=False)
class KeyMapping:
    """How the values of all paths become a target's keys."""

    templates: tuple[Template, ...] = ()
    include_all: bool = True
    rename: Mapping[str, str] = field(default_factory=dict)
    split_json: tuple[str, ...] = ()
    registry: Registry | None = None
    rewrites: tuple[Rewrite, ...] = ()

    def narrow(self, scope: Scope) -> Scope:
        """Leaves the values that nothing uses in the store, if it can be told beforehand which those are."""
        if self.include_all or self.split_json or scope.keys:
            return scope
        used = set(self.registry.required_names) if self.registry else set()
        for template in self.templates:
            if (names := template.required_names) is None:
                return scope
            used |= names
        return replace(scope, keys=tuple(sorted(map(checked_key, used))))


@dataclass(frozen=True, repr=False)
class Source:
    origin: Origin | None  # It is None for an entry of `secrets`.
    target: Ref
    type: str
    inputs: tuple[Input, ...]
    mapping: KeyMapping = field(default_factory=KeyMapping)
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    namespace_selector: str = ""  # What chose the target's namespace, if the entry does not name it.
    owned: bool = False  # The target is deleted with its resource.
    merge: bool = False
    absent: bool = False
    place: str = ""  # The file and line of an entry of `files`.

    def __str__(self) -> str:
        return str(self.origin.ref if self.origin else self.place or "an entry of `secrets`")

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """Returns what must be read from the stores. Deleting a target needs nothing."""
        return () if self.absent else tuple(one.scope for one in self.inputs)

    @property
    def pins(self) -> list[str]:
        pinned = [scope for scope in self.scopes if scope.version is not None]
        return [f"pinned to version {scope.version} of {scope.path}" for scope in pinned]


def parse_templates(texts: Mapping[str, Any] | None) -> tuple[Template, ...]:
    return tuple(Template.parse(checked_key(key), text) for key, text in (texts or {}).items())


def checked_key(key: object) -> str:
    if not isinstance(key, str) or not is_secret_key(key):
        raise KeelsonError(f"{quoted(key)} cannot be a key of a Secret. Use letters, digits, '-', '_' and '.'.")
    return key


def checked_keys(keys: list[Any] | None) -> tuple[str, ...] | None:
    if keys == []:
        raise KeelsonError("`keys` is empty. Name some, or leave it out to sync the whole path.")
    return None if keys is None else tuple(sorted(set(map(checked_key, keys))))


def checked_type(secret_type: str) -> str:
    if not secret_type.isprintable() or len(secret_type) > 253:
        raise KeelsonError(f"{quoted(secret_type)} cannot be the type of a Secret. Write one such as Opaque.")
    return secret_type


def checked_ref(ref: Ref) -> Ref:
    if not is_dns_label(ref.namespace) or not is_dns_name(ref.name):
        raise KeelsonError(f"{quoted(ref.path)} cannot name a {ref.kind}. Use lower-case letters, digits, '-' and '.'.")
    return ref


def reads_within(path: str, top: str, *, recursive: bool) -> bool:
    """Returns whether a read of `path` takes values from `top` or below it."""
    return is_within(path, top) or (recursive and is_within(top, path))
