"""Turns rules as in an Application's `ignoreDifferences` into the fields of one object that they cover."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...kube.resources import Object
from ...manifests.globs import matches_glob
from ..model import Identity
from . import managed_fields as managers
from .jq_paths import Jq
from .pointers import Pointer, parse_pointer, remove

Rule = Mapping[str, Any]


@dataclass(frozen=True)
class IgnoreRules:
    rules: Sequence[Rule]
    jq: Jq

    def excused_managers(self, identity: Identity) -> set[str]:
        return {manager for rule in self._for(identity) for manager in rule.get("managedFieldsManagers") or ()}

    def fields(self, identity: Identity, live: Object) -> list[Pointer]:
        ignored: list[Pointer] = []
        for rule in self._for(identity):
            ignored += map(parse_pointer, rule.get("jsonPointers") or ())
            for expression in rule.get("jqPathExpressions") or ():
                ignored += self.jq.pointers(expression, live)
        excused = self.excused_managers(identity)
        for entry in managers.entries_of(live):
            if entry["manager"] in excused:
                ignored += managers.owned(entry, live)
        return ignored

    def strip(self, identity: Identity, obj: Object) -> None:
        """Removes what the pointers and expressions select, in place. As in Argo CD, each sees what the last left."""
        for rule in self._for(identity):
            for text in rule.get("jsonPointers") or ():
                remove(obj, [parse_pointer(text)])
            for expression in rule.get("jqPathExpressions") or ():
                remove(obj, self.jq.pointers(expression, obj))

    def _for(self, identity: Identity) -> list[Rule]:
        return [rule for rule in self.rules if applies_to(rule, identity)]


def applies_to(rule: Rule, identity: Identity) -> bool:
    is_kind = all(matches_glob(getattr(identity, key), rule.get(key) or "") for key in ("group", "kind"))
    is_named = all(rule.get(key) in (None, "", getattr(identity, key)) for key in ("namespace", "name"))
    return is_kind and is_named
