"""A host's inventory variables, checked, and all that follows from them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from ..core.values import as_boolean
from .components import actions_by_file, commands_of, probes_of
from .identities import KUBELETS, SIGNER, Layout, Pair, Role, is_private
from .issuing import SUBJECT_PARTS
from .layouts import layout_named
from .leaves import access_of, checked_days, checked_key_type, checked_subject, wanted_leaves
from .messages import Copy, Duty, Form, Leaf, Place, Pointer, Stored
from .names import Names


@dataclass(frozen=True)
class Settings:
    layout: Layout
    place: Place
    roles: tuple[Role, ...]
    node_name: str  # empty on a host with no kubelet
    key_type: str
    ca_days: int
    generate_ca: bool
    take_over: bool
    drop_sans: Consent
    stores: dict[str, Stored]  # where an authority keeps each anchor
    copies: tuple[Copy, ...]
    leaves: tuple[Leaf, ...]
    pointers: tuple[Pointer, ...]
    actions: Mapping[str, set[str]]  # by the file whose change makes them due
    duty: Duty
    lasting: str  # the variables as JSON, less the consents that were meant for one run

    @property
    def root(self) -> str:
        return self.place.root

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """All that could be on the host, whatever its roles are today."""
        layout, anchors = self.layout, self.layout.anchors.values()
        pairs = [anchor.pair for anchor in anchors] + [stored.pair for stored in self.stores.values()]
        pairs += [Pair(anchor.signing, anchor.pair.key) for anchor in anchors if anchor.signing]
        pairs += [layout.pair(identity.name, kubeconfig=bool(identity.server)) for identity in layout.identities]
        return tuple(dict.fromkeys((*pairs, *(leaf.pair for leaf in self.leaves))))


def parse_settings(variables: Mapping[str, Any]) -> Settings:
    """The keys are the role's variables less their `pki_` prefix, and `groups`."""
    layout = layout_named(variables["layout"])
    root = _absolute(variables["root"] or layout.root, "`pki_root`")
    roles = tuple(role for role in Role if role.value in variables["groups"])
    wanted = wanted_leaves(variables, layout, roles)
    stores = _stores(variables, layout) if Role.AUTHORITY in roles else {}
    is_signer = bool(stores and variables["signer_address"])
    copies = tuple(dict.fromkeys((*_stored_copies(layout, stores, is_signer=is_signer), *_copies(layout, roles))))
    issuers = {item.leaf.issuer for item in wanted}
    copies += tuple(Copy(name, Form.BUNDLE, layout.anchors[name].pair.public) for name in sorted(issuers))
    usual = access_of({}, variables, layout.owner)
    access = {copy.file: usual for copy in _copies(layout, roles)}
    for item in wanted:
        files = (item.leaf.pair.public, item.leaf.pair.key, *([item.pointer.file] if item.pointer else []))
        access.update({file: item.access if is_private(file) else replace(item.access, mode=0) for file in files})
    place = Place(root, layout.folder, {file: own for file, own in access.items() if own.owner or own.mode})
    actions = actions_by_file(layout, roles, wanted)
    if is_signer:
        actions[stores["ca"].pair.key].add(SIGNER)
    timeout, allow_downtime = int(variables["timeout"]), bool(as_boolean(variables["allow_downtime"]))
    once = dict.fromkeys(("take_over", "drop_sans", "allow_downtime"), False)
    return Settings(
        layout=layout,
        place=place,
        roles=roles,
        node_name=Names(variables, roles).fill("{node}")[0] if set(roles) & set(KUBELETS) else "",
        key_type=checked_key_type(variables["key_type"], "`pki_key_type`"),
        ca_days=checked_days(variables["ca_days"], "`pki_ca_days`"),
        generate_ca=bool(as_boolean(variables["generate_ca"])),
        take_over=bool(as_boolean(variables["take_over"])),
        drop_sans=Consent.parse("pki_drop_sans", variables["drop_sans"]),
        stores=stores,
        copies=tuple(sorted({copy.file: copy for copy in copies}.values(), key=lambda copy: copy.form)),
        leaves=tuple(item.leaf for item in wanted),
        pointers=tuple(item.pointer for item in wanted if item.pointer),
        actions=actions,
        lasting=json.dumps(
            {**variables, **once, "groups": [r for r in roles if r is not Role.AUTHORITY]},
            sort_keys=True,
            default=_plain,
        ),
        duty=Duty(
            "",
            Place(root, layout.folder),
            probes_of(variables, layout, roles),
            commands_of(variables),
            timeout,
            allow_downtime,
        ),
    )


def _stores(variables: Mapping[str, Any], layout: Layout) -> dict[str, Stored]:
    stores = {anchor.name: Stored(anchor.pair, dict(anchor.subject)) for anchor in layout.anchors.values()}
    if prefix := variables["ca_path"] or layout.ca_path:
        prefix = _absolute(prefix, "`pki_ca_path`")
        pair = Pair(f"{prefix}.pem", f"{prefix}-key.pem")
        if PurePosixPath(variables["root"] or layout.root, layout.anchors["ca"].pair.public) != PurePosixPath(
            pair.public
        ):
            stores["ca"] = replace(stores["ca"], pair=pair)
    if subject := variables["ca_subject"]:
        if subject.keys() - SUBJECT_PARTS.keys() or "CN" not in subject or len(str(subject.get("C", "US"))) != 2:
            raise KeelsonError(f"`pki_ca_subject` takes {listed(SUBJECT_PARTS)}. CN is required, and C is two letters.")
        stores["ca"] = replace(
            stores["ca"], subject={part: checked_subject(str(text)) for part, text in subject.items()}
        )
    return stores


def _stored_copies(layout: Layout, stores: Mapping[str, Stored], *, is_signer: bool) -> Iterator[Copy]:
    for name, stored in stores.items():
        anchor, pair = layout.anchors[name], stored.pair
        if pair != anchor.pair:  # kept apart, where nothing takes it for a trust file
            yield from (Copy(name, Form.KEY, pair.key, pair.public), Copy(name, Form.SIGNING, pair.public))
            continue
        yield from (Copy(name, Form.KEY, pair.key), Copy(name, Form.BUNDLE, pair.public))
        if is_signer and name == "ca":
            if not anchor.signing:
                raise KeelsonError("The signer needs the CA apart from the trust file. Set `pki_ca_path` elsewhere.")
            yield from (Copy(name, Form.KEY, pair.key, anchor.signing), Copy(name, Form.SIGNING, anchor.signing))


def _copies(layout: Layout, roles: tuple[Role, ...]) -> Iterator[Copy]:
    for anchor in layout.anchors.values():
        if set(anchor.trusted_by) & set(roles):
            yield Copy(anchor.name, Form.BUNDLE, anchor.pair.public)
        if set(anchor.key_shared_with) & set(roles):
            yield Copy(anchor.name, Form.KEY, anchor.pair.key, anchor.signing)
            if anchor.signing:
                yield Copy(anchor.name, Form.SIGNING, anchor.signing)


def _plain(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else list(value)


def _absolute(path: str, what: str) -> str:
    if not PurePosixPath(path).is_absolute():
        raise KeelsonError(f"{what} must be an absolute path, not {quoted(path)}.")
    return str(PurePosixPath(path))
