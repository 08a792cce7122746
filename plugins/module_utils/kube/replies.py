"""Checks that the reply to a write holds what was sent. Admission may add to an object, but not change our part."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..core.document import at
from ..core.errors import AlteredError, KeelsonError
from ..core.quantities import parse_quantity
from ..core.text import listed, quoted
from .resources import Object, annotations_of

_OUR_METADATA = ("labels", "annotations", "ownerReferences", "finalizers")
_NOT_ECHOED = ("apiVersion", "kind", "metadata", "status", "stringData")
_COUNTED_BY_THE_SERVER = "deprecated.daemonset.template.generation"
_EXACT = ("data", "binaryData")  # Here an added key is a change too.


def check_reply(
    sent: Object, stored: Object, *, subresource: str = "", error: type[KeelsonError] = AlteredError
) -> None:
    """After a dry run nothing has changed, and so `error` is of another kind."""
    places = _altered_status(sent, stored) if subresource else alterations(sent, stored)
    if altered := list(places):
        raise error(
            f"The API server stores something else than we sent, in {listed(map(quoted, altered), 5)}. "
            "Exempt the object from the mutating admission webhook or policy that changes it."
        )


def alterations(sent: Object, stored: Object) -> Iterator[str]:
    """Yields the places at which the stored object does not hold ours."""
    metadata = {**sent["metadata"], "annotations": {**annotations_of(sent), _COUNTED_BY_THE_SERVER: None}}
    for name in _OUR_METADATA:
        yield from _differences(f"metadata.{name}", metadata.get(name), stored["metadata"].get(name))
    for name in sent.keys() - {*_NOT_ECHOED, *_EXACT}:
        yield from _differences(name, sent[name], stored.get(name))
    for name in () if "stringData" in sent else _EXACT:
        ours, theirs = sent.get(name) or {}, stored.get(name) or {}
        yield from (f"{name}.{key}" for key in ours if ours[key] != theirs.get(key))
        if theirs.keys() - ours.keys():  # The name of a key that we did not send could be secret.
            yield name


def _altered_status(sent: Object, stored: Object) -> Iterator[str]:
    """Compares the verdicts alone, since someone else's CRD may prune the fields that it does not know."""
    ours, theirs = _verdicts(sent), _verdicts(stored)
    if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        yield "status.conditions"


def _verdicts(obj: Object) -> dict[object, object]:
    conditions = at(obj, "status.conditions") or ()
    return {str(at(condition, "type")): at(condition, "status") for condition in conditions}


def _differences(place: str, sent: Any, stored: Any) -> Iterator[str]:
    if sent == stored or sent is None or (not sent and stored is None):  # The server leaves empty values out.
        return
    if isinstance(sent, dict) and isinstance(stored or {}, dict):
        for key, value in sent.items():
            yield from _differences(f"{place}.{key}", value, (stored or {}).get(key))
    elif not _is_equivalent(place, sent, stored):
        yield place


def _is_equivalent(place: str, sent: Any, stored: Any) -> bool:
    if isinstance(sent, list) and isinstance(stored, list):
        return all(any(not any(_differences(place, item, other)) for other in stored) for item in sent)
    if sent == "":  # It asks for the default.
        return not place.startswith("metadata.")
    quantity = parse_quantity(sent) if ".resources." in place else None
    return quantity is not None and quantity == parse_quantity(stored)
