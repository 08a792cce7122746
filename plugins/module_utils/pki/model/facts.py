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


@dataclass(frozen=True)
class CaDependants:
    """The Nodes and Pods that depend on the CA, as an API server lists them."""

    nodes: tuple[str, ...]
    pods: dict[str, int]  # These are the longest-running pods that hold a token, each with its start.


@dataclass(frozen=True)
class ClusterFacts:
    """What one server said of the running cluster before a stage of a rotation."""

    unhealthy_servers: tuple[str, ...] = ()
    dependants: Optional[CaDependants] = None
