"""What travels between the steps of a run. All of it is public, since Ansible prints it at -vvv."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Optional

from ..core.outcomes import Action, Outcome, Ref
from .identities import Pair, Usage


@dataclass(frozen=True)
class FileFacts:
    """One file as it will be once an interrupted swap is finished."""

    problem: Optional[str] = None
    certificates: tuple[str, ...] = ()
    public_keys: tuple[str, ...] = ()
    key_id: str = ""  # the fingerprint of its private key's public part
    wrong_access: str = ""  # what is amiss with its owner or mode
    has_bom: bool = False
    # Kubeconfigs only:
    server: str = ""
    trusted: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # of its CA, certificate and key, if it does not embed its credentials
    has_other_entries: bool = False


@dataclass(frozen=True)
class Access:
    """Who owns a file, and who may read it. Empty fields leave the owner as it is, and a key at 0600."""

    owner: str = ""
    mode: int = 0
    if_known: bool = False  # an owner whom the host lacks is no error


@dataclass(frozen=True)
class Place:
    """A host's folder."""

    root: str
    records: str  # the prefix of our own files, below the root
    access: dict[str, Access] = field(default_factory=dict)


class Stage(IntEnum):
    """Of a rotation. Each is finished on every host before the next begins."""

    TRUST = 1  # hosts come to trust both keys
    TRUSTED = 2  # and all of them do
    SIGN = 3  # the new key signs
    DROP = 4  # hosts cease to trust the old one
    DONE = 5


@dataclass(frozen=True)
class Rotation:
    stage: Stage
    old: str  # a certificate or a public key
    new: str
    since: int  # when this stage began

    @property
    def signer(self) -> str:
        return self.new if self.stage >= Stage.SIGN else self.old

    @property
    def bundle(self) -> tuple[str, ...]:
        return (self.new,) if self.stage >= Stage.DROP else (self.old, self.new)


@dataclass(frozen=True)
class Lease:
    """Says which run is renewing or rotating a cluster."""

    machine: str
    process: int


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
    pending: tuple[str, ...] = ()  # actions that have yet to succeed
    rotations: dict[str, Rotation] = field(default_factory=dict)
    lease: Optional[Lease] = None
    all_leaves: dict[str, str] = field(default_factory=dict)  # ours or not; gathered only to drop a CA
    joined_otherwise: bool = False  # it renews by itself, from other variables than the inventory has now
    signs_with_bundle: bool = False  # a static pod's --cluster-signing-cert-file names the trust file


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
    days: int  # 0 leaves it to the signer
    server: Optional[str] = None  # for a kubeconfig that embeds it
    any_usage: bool = False  # the signer may allow more than `usages`


@dataclass(frozen=True)
class Pointer:
    """A kubeconfig that names its files."""

    file: str
    server: str
    user: str
    paths: tuple[str, ...]  # of the CA, the certificate and the key


class Form(IntEnum):
    KEY = 1
    SIGNING = 2
    BUNDLE = 3


@dataclass(frozen=True)
class Copy:
    """One of an anchor's files on a host."""

    anchor: str
    form: Form
    file: str
    signing: str = ""  # the certificate that must change together with this key


@dataclass(frozen=True)
class Stored:
    """An anchor on its authority. An empty key id lets it be made."""

    pair: Pair
    subject: dict[str, str]
    key_id: str = ""


@dataclass(frozen=True)
class Authority:
    host: str
    place: Place
    anchors: dict[str, Stored]
    key_type: str
    days: int
    rotations: dict[str, Rotation] = field(default_factory=dict)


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
    place: Place
    record: Record
    authority: Authority
    changes: tuple[Change, ...] = ()
    issue: tuple[Leaf, ...] = ()
    copies: tuple[Copy, ...] = ()
    pointers: tuple[Pointer, ...] = ()
    retrust: tuple[str, ...] = ()  # kubeconfigs in which only the embedded CAs are replaced
    actions: tuple[str, ...] = ()  # that these changes make due
    variables: str = ""  # for a joined host to renew from
    unfinished: tuple[Pair, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def has_work(self) -> bool:
        return any(change.action.is_change for change in self.changes)


@dataclass(frozen=True)
class Request:
    """From a host to its authority."""

    csrs: dict[str, str]
    transport_key: Optional[str] = None


@dataclass(frozen=True)
class Grant:
    """From the authority to a host."""

    anchors: dict[str, str]  # what signs
    bundles: dict[str, str]  # what is trusted
    certificates: dict[str, str]
    sealed_keys: dict[str, str]


@dataclass(frozen=True)
class Probe:
    """How to ask one of a host's servers how it is."""

    host: str
    port: int
    serves: str = ""  # the certificate that it should present
    client: Optional[Pair] = None
    peers: tuple[str, ...] = ()  # the cluster's other servers of its kind, as host:port; empty where unknown


@dataclass(frozen=True)
class Duty:
    """What a host needs in order to restart its components safely."""

    host: str
    place: Place
    probes: dict[str, Probe]
    commands: dict[str, tuple[str, ...]]
    timeout: int
    allow_downtime: bool
    after: tuple[str, ...] = ()  # the hosts whose turn comes first


@dataclass(frozen=True)
class Census:
    """What a running cluster says of those who depend on its CA."""

    nodes: tuple[str, ...]
    pods: dict[str, int]  # the longest-running that hold a token, with their start
    unhealthy: tuple[str, ...] = ()  # the host's own servers


@dataclass(frozen=True)
class Endpoint:
    """A cfssl signer."""

    url: str
    label: str = ""
    profile: str = ""  # one for every certificate; by default `client`, `server` or `client-server`
    timeout: int = 120


@dataclass(frozen=True)
class Membership:
    """All that a joined host needs to renew by itself, but for the token."""

    host: str
    variables: str  # JSON
    signer: Endpoint
