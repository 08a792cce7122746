"""Defines what a run finds out about hosts and their cluster before it plans."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .layout import Pair
from .stored import FolderMarker, Lease, Rotation


@dataclass(frozen=True)
class FileFacts:
    """One file, as it will be once an interrupted swap is finished."""

    problem: Optional[str] = None
    certificates: tuple[str, ...] = ()
    public_keys: tuple[str, ...] = ()
    key_id: str = ""  # This is the fingerprint of the public part of its private key.
    carries: str = ""  # A key's file can hold this certificate too.
    wrong_permissions: str = ""  # This says what is amiss with its owner or mode.
    has_bom: bool = False
    # Only a kubeconfig has the fields below.
    server: str = ""
    trusted: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # It names its CA, certificate and key here, if it does not embed them.
    has_other_entries: bool = False


@dataclass(frozen=True)
class KubeletCredential:
    """The client certificate that a kubelet got for itself, and uses in place of any that its kubeconfig embeds."""

    kubeconfig: str
    certificate_file: str
    key_file: str  # It is usually the same file.
    certificate: str
    is_named: bool  # The kubeconfig names these files, and embeds no certificate.


@dataclass(frozen=True)
class Inspection:
    """What one host holds. Absent files are left out."""

    location: str  # Two inventory hosts have the same location only if they share one folder.
    now: int
    marker: Optional[FolderMarker] = None  # It is None if we never wrote to the folder.
    files: dict[str, FileFacts] = field(default_factory=dict)
    unfinished: tuple[Pair, ...] = ()
    pending: tuple[str, ...] = ()  # These restarts have yet to succeed.
    rotations: dict[str, Rotation] = field(default_factory=dict)
    lease: Optional[Lease] = None
    other_certificates: dict[str, str] = field(default_factory=dict)  # These are not ours, and are near their end.
    join_state_is_stale: bool = False  # The host renews by itself, from other variables than the inventory has now.
    signs_with_bundle: bool = False  # A static pod's --cluster-signing-cert-file is not the signing file.
    unhealthy_servers: tuple[str, ...] = ()
    has_unfinished_turn: bool = False  # A change was not seen to work, or a server presents a replaced certificate.
    kubelet_credential: Optional[KubeletCredential] = None
    kubelet_self_signed: str = ""  # A kubelet makes this serving certificate once, and never renews it.
    static_pods: dict[str, tuple[str, ...]] = field(default_factory=dict)  # These mount each file.
    written_at: dict[str, int] = field(default_factory=dict)  # Each path that a pod could mount last changed then.


@dataclass(frozen=True)
class HostDependants:
    """What on one host depends on the keys that are to be dropped."""

    files: dict[str, str] = field(default_factory=dict)  # Each has what it holds.
    pod_tokens: dict[str, str] = field(default_factory=dict)  # Each pod has the ids of the keys that signed its tokens.


@dataclass(frozen=True)
class CaDependants:
    """What depends on the cluster's keys, as an API server lists it."""

    nodes: tuple[str, ...]
    pods: dict[str, int]  # These are the longest-running pods that hold a token, each with its start.
    token_secrets: dict[str, str] = field(default_factory=dict)  # Each long-lived token has the id of its key.
    silent_nodes: tuple[str, ...] = ()  # These do not renew their Lease.
    node_of: dict[str, str] = field(default_factory=dict)  # Each of the pods has the name of its Node.
    objects: dict[str, str] = field(default_factory=dict)  # Each has what it holds of the keys that are to be dropped.
    api_services: tuple[str, ...] = ()  # These aggregated API servers work.
    is_whole: bool = True  # Otherwise only the aggregated API servers were asked for.
    problem: str = ""  # The API server could not be asked, for this reason.
