"""Finds related objects by name or by selector, through indexes, so that a join costs the same in any size of input."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Optional

from ...core.document import dig
from .subjects import ANY_VALUE, Subject

_CLUSTER_SCOPED = {
    *("Namespace", "Node", "PersistentVolume", "StorageClass", "IngressClass", "PriorityClass", "RuntimeClass"),
    *("ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "ClusterIssuer", "ClusterSecretStore"),
}
_SELECTOR_FIELDS = (
    *(["selector"], ["podSelector"], ["endpointSelector"], ["labelSelector"]),
    *(["workloadSelector", "labels"], ["workloadSelector"]),
)
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")

Place = tuple[str, Optional[str]]  # This is a scope and a namespace. None stands for all namespaces.


class Term(NamedTuple):
    key: str
    operator: str
    values: tuple[Any, ...]

    @property
    def is_well_formed(self) -> bool:
        return self.operator in _OPERATORS and all(isinstance(part, str) for part in (self.key, *self.values))

    def holds(self, labels: Mapping[str, Any]) -> bool:
        """Tests this term on labels. A label whose value only a controller knows may be anything."""
        if self.key not in labels:
            return self.operator in ("NotIn", "DoesNotExist")
        if self.operator in ("In", "NotIn"):
            return labels[self.key] == ANY_VALUE or (labels[self.key] in self.values) == (self.operator == "In")
        return self.operator == "Exists"


def selector_of(subject: Subject) -> list[Term] | None:
    """Returns the terms of an object's selector. None selects nothing, and no terms select everything."""
    if subject.kind == "NetworkPolicy":
        return _terms(dig(subject.value, "spec", "podSelector") or {})
    selector = dig(subject.value, "spec", "selector")
    if "." in subject.group and not subject.group.endswith(".k8s.io"):
        return _terms(_custom_selector(subject))
    if subject.kind in ("Service", "ReplicationController"):
        return _terms({"matchLabels": selector}) if selector else None
    is_old_budget = dig(subject.value, "apiVersion") == "policy/v1beta1"  # In that version, {} selects nothing.
    return None if is_old_budget and not selector else _terms(selector)


def _custom_selector(subject: Subject) -> Any:
    """Custom kinds keep their selector under several names, and some as a plain mapping of labels."""
    given = (dig(subject.value, "spec", *keys) for keys in _SELECTOR_FIELDS)
    selector = next((selector for selector in given if selector is not None), None)
    is_plain = isinstance(selector, dict) and all(isinstance(value, str) for value in selector.values())
    return {"matchLabels": selector} if is_plain else selector


def _terms(selector: Any) -> list[Term] | None:
    """Parses a selector. A malformed one gives None, since a misspelt `matchLabel` must not select everything."""
    if not isinstance(selector, dict) or selector.keys() - {"matchLabels", "matchExpressions"}:
        return None
    try:
        terms = [Term(key, "In", (value,)) for key, value in (selector.get("matchLabels") or {}).items()]
        expressions = selector.get("matchExpressions") or ()
        terms += [Term(entry["key"], entry["operator"], tuple(entry.get("values") or ())) for entry in expressions]
    except (AttributeError, KeyError, TypeError):
        return None
    return terms if all(term.is_well_formed for term in terms) else None


class Joins:
    def __init__(self, subjects: Sequence[Subject], default_namespace: str) -> None:
        self._default_namespace = default_namespace
        self._by_kind: dict[str | None, list[Subject]] = defaultdict(list)  # None has all workloads
        for subject in subjects:
            self._by_kind[subject.kind].append(subject)
            if subject.workload:
                self._by_kind[None].append(subject)
        self._indexes: dict[Hashable, dict[Hashable, list[Any]]] = {}

    def namespace_of(self, subject: Subject) -> str:
        return "" if subject.kind in _CLUSTER_SCOPED else subject.namespace or self._default_namespace

    def named(
        self, place: Place, kind: str, name: str, names_of: Callable[[Subject], Iterable[str]]
    ) -> Iterator[Subject]:
        index = self._index(
            ("names", kind, names_of), kind, lambda subject: ((n, subject) for n in set(names_of(subject)))
        )
        return iter(index.get((_within(place, kind), name), ()))

    def selected(self, place: Place, kind: str | None, terms: Sequence[Term], *, by_pod: bool) -> Iterator[Subject]:
        """Returns the objects that a selector selects."""

        def entries(subject: Subject) -> Iterator[tuple[Hashable, Any]]:
            labels = subject.pod_labels if by_pod else subject.labels
            pairs = [pair for pair in labels.items() if isinstance(pair[1], str)]
            return ((key, (subject, labels)) for key in (None, *labels, *pairs))

        index, place = self._index(("labels", kind, by_pod), kind, entries), _within(place, kind)
        lookups: list[list[Hashable]] = [*map(_label_keys, terms), [None]]
        choices = [[index.get((place, key), []) for key in keys] for keys in lookups if keys]
        fewest = min(choices, key=lambda lists: sum(map(len, lists)))
        return (subject for found in fewest for subject, labels in found if all(term.holds(labels) for term in terms))

    def selecting(self, place: Place, kind: str, labels: Mapping[str, Any]) -> Iterator[Subject]:
        """Returns the objects whose selector selects these labels."""
        index, place = self._selectors(kind), _within(place, kind)
        keys = [key if value == ANY_VALUE else (key, value) for key, value in labels.items() if isinstance(value, str)]
        candidates = (entry for key in (*keys, None) for entry in index.get((place, key), ()))
        return (subject for subject, terms in candidates if all(term.holds(labels) for term in terms))

    def _selectors(self, kind: str) -> dict[Hashable, list[Any]]:
        """Indexes selectors by their rarest term, since many share the others."""
        if ("selectors", kind) in self._indexes:
            return self._indexes["selectors", kind]
        selectors = {subject: selector_of(subject) for subject in self._by_kind[kind]}
        uses = Counter(term for terms in selectors.values() for term in terms or ())

        def entries(subject: Subject) -> Iterator[tuple[Hashable, Any]]:
            terms = selectors[subject]
            rarest = min((term for term in terms or () if term.operator == "In"), key=uses.__getitem__, default=None)
            keys = [rarest.key, *((rarest.key, value) for value in set(rarest.values))] if rarest else [None]
            return ((key, (subject, terms)) for key in keys if terms is not None)

        return self._index(("selectors", kind), kind, entries)

    def _index(
        self, name: Hashable, kind: str | None, entries: Callable[[Subject], Iterable[tuple[Hashable, Any]]]
    ) -> dict[Hashable, list[Any]]:
        if name not in self._indexes:
            index: dict[Hashable, list[Any]] = defaultdict(list)
            for subject in self._by_kind.get(kind, ()):
                places = (subject.scope, self.namespace_of(subject)), (subject.scope, None)
                for key, entry in entries(subject):
                    for place in places:
                        index[place, key].append(entry)
            self._indexes[name] = index
        return self._indexes[name]


def _within(place: Place, kind: str | None) -> Place:
    return (place[0], None) if kind in _CLUSTER_SCOPED else place


def _label_keys(term: Term) -> list[Hashable]:
    """Returns the index entries among which all that a term can hold for are found."""
    if term.operator == "In":
        return [(term.key, value) for value in {*term.values, ANY_VALUE}]
    return [term.key] if term.operator == "Exists" else []
