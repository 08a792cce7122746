"""Checks a host's inventory variables, and works out all that follows from them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.consent import Consent
from ...core.values import as_boolean
from ..layouts.registry import layout_named
from ..model.layout import KUBELETS, SIGNER, DialledServer, HostGroup, Layout, LeafTemplate, Pair, is_private
from ..model.plans import DistributedFile, FolderSpec, KubeconfigByPath, Leaf, Permissions, TrustRootFiles
from ..model.restarts import RestartPlan
from .components import actions_by_file, commands_of, probes_of
from .leaves import LeafSettings, checked_days, checked_key_type, permissions_of, wanted_leaves
from .names import Names
from .trust_files import absolute_path, authority_files, copies_for_groups, copies_for_leaves, copies_on_authority
from .variables import STORED, RunOptions

_CONSENTS_FOR_ONE_RUN = ("take_over", "drop_sans", "allow_downtime")


@dataclass(frozen=True)
class Settings:
    """What the inventory wants of one host."""

    layout: Layout
    folder_spec: FolderSpec
    groups: tuple[HostGroup, ...]
    node_name: str  # It is empty on a host with no kubelet.
    key_type: str
    ca_days: int
    generate_ca: bool
    take_over: bool
    drop_sans: Consent
    authority_files: dict[str, TrustRootFiles]  # Only an authority has these.
    copies: tuple[DistributedFile, ...]
    leaves: tuple[Leaf, ...]
    kubeconfigs_by_path: tuple[KubeconfigByPath, ...]
    actions: Mapping[str, set[str]]  # A change to each file makes these restarts due.
    restart_plan: RestartPlan
    options: RunOptions
    identities: Mapping[str, LeafTemplate]  # These files are the layout's, and no extra certificates.
    asked_for: frozenset[str]  # `pki_certificates` names these files.
    endpoint: str  # It is empty on a host with no kubelet.
    persisted_variables: str  # A joined host stores this JSON, and renews from it.
    may_lack: str = ""  # The authority may lack this trust root, since the inventory has no etcd member.

    @property
    def root(self) -> str:
        return self.folder_spec.root

    @property
    def folders(self) -> list[Path]:
        """Returns the root, and the folders outside it in which the layout keeps files."""
        return [Path(self.root), *{Path(pair.public).parent for pair in self.layout.elsewhere.values()}]

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """Returns every pair that could be on the host, whatever its groups are today."""
        specs = self.layout.trust_roots.values()
        pairs = [spec.pair for spec in specs]
        pairs += [stored.pair for stored in self.authority_files.values()]
        pairs += [Pair(spec.signing, spec.pair.key) for spec in specs if spec.signing]
        pairs += [self.layout.pair(row.name, kubeconfig=bool(row.server)) for row in self.layout.identities]
        pairs += [leaf.pair for leaf in self.leaves]
        pairs += map(self.layout.probe_pair, self.layout.ca_names)
        return tuple(dict.fromkeys(pairs))


def parse_settings(variables: Mapping[str, Any]) -> Settings:
    """Parses the role's variables, named without their `pki_` prefix, and the host's `groups`."""
    groups = tuple(group for group in HostGroup if group.value in variables["groups"])
    layout, root = _layout_and_root(variables, groups)
    wanted = wanted_leaves(variables, layout, groups)
    own_files = authority_files(variables, layout) if HostGroup.AUTHORITY in groups else {}
    is_signer = bool(own_files and variables["signer_address"])
    actions = actions_by_file(layout, groups, wanted)
    if is_signer:
        actions[own_files[layout.server_ca].pair.key].add(SIGNER)
    return Settings(
        layout=layout,
        folder_spec=FolderSpec(root, layout.folder, _permissions_by_file(variables, layout, groups, wanted)),
        groups=groups,
        node_name=_node_name(variables, groups),
        key_type=checked_key_type(variables["key_type"], "`pki_key_type`"),
        ca_days=checked_days(variables["ca_days"], "`pki_ca_days`"),
        generate_ca=bool(as_boolean(variables["generate_ca"])),
        take_over=bool(as_boolean(variables["take_over"])),
        drop_sans=Consent.parse("pki_drop_sans", variables["drop_sans"]),
        authority_files=own_files,
        copies=_one_for_each_file(
            *copies_on_authority(layout, own_files, is_signer=is_signer),
            *copies_for_groups(layout, groups),
            *copies_for_leaves(layout, wanted),
        ),
        leaves=tuple(item.leaf for item in wanted),
        kubeconfigs_by_path=tuple(item.by_path for item in wanted if item.by_path),
        actions=actions,
        restart_plan=_restart_plan(variables, layout, groups, FolderSpec(root, layout.folder)),
        options=RunOptions.parse(variables),
        identities=_identities(wanted),
        asked_for=_asked_for(wanted),
        endpoint=_endpoint(variables, groups),
        persisted_variables=_persisted(variables, groups),
        may_lack="" if variables.get("has_etcd", True) else layout.etcd_ca,
    )


def _layout_and_root(variables: Mapping[str, Any], groups: Sequence[HostGroup]) -> tuple[Layout, str]:
    layout = layout_named(variables["layout"])
    root = absolute_path(variables["root"] or layout.root, "`pki_root`")
    if layout.elsewhere:
        layout = layout.on_host(root, Names(variables, groups).fill("{node}")[0])
    return layout, root


def _restart_plan(
    variables: Mapping[str, Any], layout: Layout, groups: Sequence[HostGroup], folder_spec: FolderSpec
) -> RestartPlan:
    return RestartPlan(
        host="",
        folder_spec=folder_spec,
        probes=probes_of(variables, layout, groups),
        commands=commands_of(variables),
        timeout=int(variables["timeout"]),
        allow_downtime=bool(as_boolean(variables["allow_downtime"])),
        kubelet_dir=_kubelet_dir(variables, layout, folder_spec.root),
        node=_node_name(variables, groups),
    )


def _kubelet_dir(variables: Mapping[str, Any], layout: Layout, root: str) -> str:
    """Returns the kubelet's folder. With a `pki_root` of its own, a host may share a machine with another kubelet."""
    if given := variables.get("kubelet_dir"):
        return absolute_path(given, "`pki_kubelet_dir`")
    return layout.kubelet_dir if root == layout.root else ""


def _node_name(variables: Mapping[str, Any], groups: Sequence[HostGroup]) -> str:
    has_kubelet = bool(set(groups) & set(KUBELETS))
    return Names(variables, groups).fill("{node}")[0] if has_kubelet else ""


def _identities(leaves: Sequence[LeafSettings]) -> dict[str, LeafTemplate]:
    return {item.leaf.pair.public: item.identity for item in leaves if item.identity.held_by}


def _asked_for(leaves: Sequence[LeafSettings]) -> frozenset[str]:
    return frozenset(item.leaf.pair.public for item in leaves if item.has_options)


def _endpoint(variables: Mapping[str, Any], groups: Sequence[HostGroup]) -> str:
    return Names(variables, groups).url(DialledServer.ENDPOINT) if set(groups) & set(KUBELETS) else ""


def _one_for_each_file(*copies: DistributedFile) -> tuple[DistributedFile, ...]:
    """Keeps the last copy that names each file, in the order in which they must be installed."""
    by_file = {copy.file: copy for copy in copies}
    return tuple(sorted(by_file.values(), key=lambda copy: copy.kind))


def _permissions_by_file(
    variables: Mapping[str, Any], layout: Layout, groups: Sequence[HostGroup], wanted: Sequence[LeafSettings]
) -> dict[str, Permissions]:
    """Returns the files for which the user or the layout sets an owner or a mode."""
    usual = permissions_of({}, variables, layout.owner)
    by_file = {copy.file: usual for copy in copies_for_groups(layout, groups)}
    for item in wanted:
        files = [item.leaf.pair.public, item.leaf.pair.key]
        if item.by_path:
            files.append(item.by_path.file)
        for file in files:
            by_file[file] = item.permissions if is_private(file) else replace(item.permissions, mode=0)
    return {file: permissions for file, permissions in by_file.items() if permissions.owner or permissions.mode}


def _persisted(variables: Mapping[str, Any], groups: Sequence[HostGroup]) -> str:
    lasting = {name: variables.get(name) for name in (*STORED, "control_planes")}
    lasting |= dict.fromkeys(_CONSENTS_FOR_ONE_RUN, False)
    if not lasting["kubelet_dir"]:  # Release 0.1.0 had no such variable, and its records must stay current.
        del lasting["kubelet_dir"]
    lasting["groups"] = [group for group in groups if group is not HostGroup.AUTHORITY]
    return json.dumps(lasting, sort_keys=True)
