"""Reads a policy's `makers`, which say what objects a controller will make, and builds stand-ins for those objects."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ...core.document import at
from ...core.errors import KeelsonError
from ...manifests.documents import Document
from ..model.subjects import Subject
from .paths import Path
from .syntax import Part
from .values import MISSING, EvaluationError

MAKER_KEYS = ("group", "kind", "makes", "each", "name", "suffixes", "namespace")


@dataclass(frozen=True)
class Maker:
    groups: tuple[str, ...] | None
    kinds: tuple[str, ...]
    makes: str
    each: Path | None
    name: Path
    suffixes: tuple[str, ...]
    namespace: Path | str | None  # None stands for the maker's own, and "any" for all.

    @classmethod
    def parse(cls, part: Part) -> Maker:
        part.allowing(MAKER_KEYS)
        is_anywhere = part.optional("namespace", str, "") == "any"
        return cls(
            groups=part.one_or_more("group"),
            kinds=part.one_or_more("kind") or (part["kind"].require(str),),
            makes=part["makes"].require(str),
            each=_path(part["each"]) if "each" in part else None,
            name=_path(part["name"]),
            suffixes=part.one_or_more("suffixes") or ("",),
            namespace="any" if is_anywhere else _path(part["namespace"]) if "namespace" in part else None,
        )

    def products(self, subject: Subject, all_namespaces: Collection[str]) -> Iterator[Subject]:
        if self.groups is not None and subject.group not in self.groups:
            return
        for item in _fetched(self.each, subject.value) if self.each else [subject.value]:
            namespaces = _fetched(self.namespace, item) if isinstance(self.namespace, Path) else []
            places = all_namespaces if self.namespace == "any" else namespaces or [subject.namespace]
            for name, suffix, namespace in product(_fetched(self.name, item), self.suffixes, places):
                yield _stand_in(subject, "v1", self.makes, f"{name}{suffix}", namespace)


def made_objects(makers: Sequence[Maker], subjects: Sequence[Subject]) -> list[Subject]:
    namespaces = {subject.namespace for subject in subjects}
    made: list[Subject] = []
    for maker in makers:
        for subject in (subject for subject in subjects if subject.kind in maker.kinds):
            made += maker.products(subject, namespaces)
    scaled = (subject for subject in subjects if (subject.group, subject.kind) == ("keda.sh", "ScaledObject"))
    return [*made, *map(_autoscaler_of, scaled)]


def synced_objects(entries: Sequence[Mapping[str, Any]], subjects: Sequence[Subject]) -> Iterator[Subject]:
    """Yields what the sync of Secrets writes, in each scope. An entry with a selector may reach any namespace."""
    places = {(subject.scope, subject.namespace) for subject in subjects} if entries else ()
    for entry, (scope, namespace) in product(entries, places):
        target = namespace if entry.get("namespace_selector") else entry.get("namespace") or ""
        if namespace in (target, ""):
            sync = Subject(Document({"kind": "kms_secret_sync"}), "definitions", scope, {})
            yield _stand_in(sync, "v1", entry.get("kind") or "Secret", str(entry.get("name")), target)


def _autoscaler_of(scaled: Subject) -> Subject:
    spec = {
        "scaleTargetRef": at(scaled.value, "spec.scaleTargetRef"),
        "minReplicas": at(scaled.value, "spec.minReplicaCount") or 1,
    }
    return _stand_in(
        scaled, "autoscaling/v2", "HorizontalPodAutoscaler", f"keda-hpa-{scaled.name}", scaled.namespace, spec=spec
    )


def _stand_in(maker: Subject, api_version: str, kind: str, name: str, namespace: str, **fields: Any) -> Subject:
    """Rules know a stand-in by `madeBy`, since its keys and ports are in no manifest."""
    metadata = {"name": name, "namespace": namespace}
    value = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "madeBy": maker.kind}
    return Subject(Document({**value, **fields}), maker.source, maker.scope, {})


def _path(part: Part) -> Path:
    text = part.require(str)
    try:
        return Path(text, ())
    except KeelsonError as error:
        raise part.error(error) from None


def _fetched(path: Path, value: Any) -> list[Any]:
    try:
        found = path.fetch(value, lambda _name: None)
    except EvaluationError:
        return []
    return [item for item in (found if isinstance(found, list) else [found]) if item and item is not MISSING]
