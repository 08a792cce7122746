"""What travels between the steps of a run. All of it is public, since Ansible prints it at -vvv."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from ..core.outcomes import Action, Outcome, Ref
from .identities import Pair, Usage


@dataclass(frozen=True)
class FileFacts:
    """One file as it will be once an interrupted swap is finished."""

    problem: Optional[str] = None
    certificates: tuple[str, ...] = ()
    key_id: str = ""  # the fingerprint of its public key
    exposed: bool = False  # it holds a key that others may read
    has_bom: bool = False
    # Kubeconfigs only:
    server: str = ""
    trusted: tuple[str, ...] = ()
    embedded: bool = True
    has_other_entries: bool = False


@dataclass(frozen=True)
class Record:
    """What a folder says of itself."""

    cluster: str
    leaves: tuple[str, ...]  # the certificates and kubeconfigs that are ours to replace


@dataclass(frozen=True)
class Inspection:
    """What a host holds. Absent files are left out."""

    location: str  # the same for two inventory hosts only if they share one folder
    now: int
    record: Optional[Record] = None  # None if we never wrote to the folder
    files: dict[str, FileFacts] = field(default_factory=dict)
    unfinished: tuple[Pair, ...] = ()


@dataclass(frozen=True)
class Leaf:
    """A certificate as the inventory wants it."""

    pair: Pair
    issuer: str
    common_name: str
    organizations: tuple[str, ...]
    usages: tuple[Usage, ...]
    sans: tuple[str, ...]
    key_type: str
    days: int
    server: Optional[str] = None


@dataclass(frozen=True)
class Authority:
    """Where a cluster's anchors are, and which. An empty key id lets that anchor be made."""

    host: str
    root: str
    key_ids: dict[str, str]
    key_type: str
    days: int


@dataclass(frozen=True)
class Change:
    kind: str
    file: str
    action: Action
    reasons: tuple[str, ...] = ()
    repair: tuple[str, ...] = ()  # files that are put right where they are

    def outcome(self, host: str) -> Outcome:
        return Outcome(Ref(self.kind, host, self.file), self.action, self.reasons)


@dataclass(frozen=True)
class Order:
    """One host's share of the plan."""

    host: str
    root: str
    record: Record
    authority: Authority
    changes: tuple[Change, ...] = ()
    issue: tuple[Leaf, ...] = ()
    trust: tuple[str, ...] = ()  # anchors whose public file it gets
    share: tuple[str, ...] = ()  # anchors whose key it gets
    unfinished: tuple[Pair, ...] = ()


@dataclass(frozen=True)
class Request:
    """From a host to its authority."""

    csrs: dict[str, str]
    transport_key: Optional[str] = None


@dataclass(frozen=True)
class Grant:
    """From the authority to a host."""

    anchors: dict[str, str]
    certificates: dict[str, str]
    sealed_keys: dict[str, str]
