"""Turns rules as in an Application's `ignoreDifferences` into the fields of one object that they cover."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...kube.resources import Object
from ..model import Identity
from . import managed_fields as managers
from .jq_paths import Jq
from .patches import Pointer, parse_pointer


@dataclass(frozen=True)
class IgnoreRules:
    rules: Sequence[Mapping[str, Any]]
    jq: Jq

    def excused_managers(self, identity: Identity) -> set[str]:
        return {manager for rule in self._for(identity) for manager in rule.get("managedFieldsManagers", ())}

    def fields(self, identity: Identity, live: Object) -> list[Pointer]:
        ignored: list[Pointer] = []
        for rule in self._for(identity):
            ignored += map(parse_pointer, rule.get("jsonPointers", ()))
            for expression in rule.get("jqPathExpressions", ()):
                ignored += self.jq.pointers(expression, live)
        excused = self.excused_managers(identity)
        for entry in managers.entries_of(live):
            if entry["manager"] in excused:
                ignored += managers.owned(entry, live)
        return ignored

    def _for(self, identity: Identity) -> list[Mapping[str, Any]]:
        return [rule for rule in self.rules if _applies(rule, identity)]


def _applies(rule: Mapping[str, Any], identity: Identity) -> bool:
    is_kind = rule.get("group", "") in ("*", identity.group) and rule.get("kind") in ("*", identity.kind)
    is_named = all(rule.get(key) in (None, "", getattr(identity, key)) for key in ("namespace", "name"))
    return is_kind and is_named
