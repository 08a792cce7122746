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
    all_leaves: dict[str, str] = field(default_factory=dict)  # Only a rotation gathers them, ours or not.
    join_state_is_stale: bool = False  # The host renews by itself, from other variables than the inventory has now.
    signs_with_bundle: bool = False  # A static pod's --cluster-signing-cert-file names the trust file.
    unhealthy_servers: tuple[str, ...] = ()
    has_unfinished_turn: bool = False  # A change was not seen to work, or a server presents a replaced certificate.
    kubelet_credential: Optional[KubeletCredential] = None
    pod_tokens: dict[str, str] = field(default_factory=dict)  # Only a rotation gathers each pod's token's key id.


@dataclass(frozen=True)
class CaDependants:
    """The Nodes and Pods that depend on the CA, as an API server lists them."""

    nodes: tuple[str, ...]
    pods: dict[str, int]  # These are the longest-running pods that hold a token, each with its start.
    token_secrets: dict[str, str] = field(default_factory=dict)  # Each long-lived token has the id of its key.
    silent_nodes: tuple[str, ...] = ()  # These do not renew their Lease.
    node_of: dict[str, str] = field(default_factory=dict)  # Each of the pods has the name of its Node.
