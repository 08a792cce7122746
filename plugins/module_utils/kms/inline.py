"""Reads an entry of the option `secrets`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.errors import KeelsonError
from ..core.outcomes import Ref
from ..zap.address import DEFAULT_HOST, parse_host_api
from ..zap.dialing import Dialing
from ..zap.identity import Identity
from .settings import Settings
from .sources import Scope, Shape, Source, checked_keys, checked_ref


def inline_target(entry: Mapping[str, Any], settings: Settings) -> Ref:
    return Ref(entry["kind"], entry["namespace"] or settings.namespace, entry["name"])


def from_inline(entry: Mapping[str, Any], settings: Settings) -> Source:
    target = inline_target(entry, settings)
    if not target.namespace:
        raise KeelsonError("It has no namespace. Set `namespace` on the entry or on the task.")
    address = settings.endpoint or parse_host_api(DEFAULT_HOST, settings.zap_port)
    dialing = _dialing(entry, settings.dialing)
    scope = Scope(address, dialing, entry["path"], entry["env"], checked_keys(entry["keys"]), entry["recursive"])
    shape = Shape.parse(entry["template"], entry["rename"] or {}, include_all=entry["include_all"])
    return Source(
        None,
        checked_ref(target),
        entry["type"] or "Opaque",
        shape.narrowed(scope),
        shape,
        merge=entry["merge"],
        absent=entry["state"] == "absent",
    )


def _dialing(entry: Mapping[str, Any], usual: Dialing) -> Dialing:
    if entry["mnemonic"] is None and entry["service_path"] is None:
        return usual
    mnemonic, path = (usual.identity.mnemonic, usual.identity.service_path) if usual.identity else ("", "")
    if entry["mnemonic"] is None and not mnemonic:
        raise KeelsonError("It has a `service_path` but no mnemonic. Set `mnemonic` on the entry or on the task.")
    mnemonic = mnemonic if entry["mnemonic"] is None else entry["mnemonic"]
    return replace(usual, identity=Identity.parse(mnemonic, entry["service_path"] or path))
