"""Defines the plan for one host's files, and the messages between that host and its authority."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Optional

from ...core.notices import Notice
from ...core.outcomes import Action, Outcome, Ref
from .facts import KubeletCredential
from .layout import Pair, Usage
from .stored import FolderMarker, Rotation


@dataclass(frozen=True)
class Permissions:
    """The owner and mode of a file. Empty fields leave the owner as it is, and a key at 0600."""

    owner: str = ""
    mode: int = 0
    if_known: bool = False  # It is then no error that the host lacks this owner.


@dataclass(frozen=True)
class FolderSpec:
    """The place of a host's PKI folder, and the permissions that its files should have."""

    root: str
    prefix: str  # Our own records lie here, below the root.
    permissions: dict[str, Permissions] = field(default_factory=dict)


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
    days: int  # With 0, the signer decides.
    server: Optional[str] = None  # A kubeconfig that embeds the certificate names this API server,
    server_ca: str = ""  # and trusts this CA.
    any_usage: bool = False  # The signer may then allow more than `usages`.
    has_fixed_days: bool = False  # The user set `days`, so a certificate that has more left is replaced.
    has_fixed_subject: bool = False  # The user set it, so it replaces the one that a certificate has.
    # The fields below are what a takeover keeps of the certificate that it found.
    chain: tuple[str, ...] = ()  # These follow the certificate in its file.
    other_subject: tuple[str, ...] = ()  # These are parts such as OU=ops.
    keeps_subject: bool = False
    instead_of_key_type: str = ""  # The inventory asks for this one.


@dataclass(frozen=True)
class KubeconfigByPath:
    """A kubeconfig that names the files of its credentials, and does not embed them."""

    file: str
    server: str
    user: str
    paths: tuple[str, ...]  # They name the CA, the certificate and the key.


class FileKind(IntEnum):
    """What a trust root's file holds. Files are installed in this order."""

    KEY = 1
    SIGNING = 2  # It holds the one certificate that signs.
    BUNDLE = 3  # It holds all that is trusted, which is two certificates during a rotation.


@dataclass(frozen=True)
class DistributedFile:
    """A file of a trust root that the authority hands to a host."""

    trust_root: str
    kind: FileKind
    file: str
    signing: str = ""  # This certificate must change together with the key.
    carries_certificate: bool = False  # The key's own file holds that certificate too.


@dataclass(frozen=True)
class TrustRootFiles:
    """The files of a trust root on its authority. While `key_id` is empty, they may be created."""

    pair: Pair
    subject: dict[str, str]
    key_id: str = ""


@dataclass(frozen=True)
class Authority:
    """The host that signs, as the plan saw it. Signing is refused if it has changed since."""

    host: str
    folder_spec: FolderSpec
    trust_roots: dict[str, TrustRootFiles]
    key_type: str
    days: int
    rotations: dict[str, Rotation] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """What the plan does to one file, and why."""

    kind: str
    file: str
    action: Action
    reasons: tuple[str, ...] = ()
    repair: tuple[str, ...] = ()  # The host can put these files right without the authority.

    def outcome(self, host: str) -> Outcome:
        return Outcome(Ref(self.kind, host, self.file), self.action, self.reasons)


@dataclass(frozen=True)
class HostPlan:
    """One host's share of the plan."""

    host: str
    folder_spec: FolderSpec
    marker: FolderMarker
    authority: Authority
    changes: tuple[Change, ...] = ()
    issue: tuple[Leaf, ...] = ()
    copies: tuple[DistributedFile, ...] = ()
    kubeconfigs_by_path: tuple[KubeconfigByPath, ...] = ()
    retrust: tuple[Leaf, ...] = ()  # In these kubeconfigs, only the embedded CAs are replaced.
    actions: tuple[str, ...] = ()  # The changes make these restarts due.
    updates_join_state: bool = False  # The host renews by itself, and must learn the inventory's variables.
    unfinished: tuple[Pair, ...] = ()
    warnings: tuple[Notice, ...] = ()  # They are taken out before the plan travels to its host.
    kubelet_credential: Optional[KubeletCredential] = None  # It gets the certificate that is issued for its kubeconfig.
    removals: tuple[str, ...] = ()  # These files are deleted, so that their owner makes them anew.
    signing_file: str = ""  # The controller manager's static pod is pointed at this, away from the trust file.

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return tuple(change.outcome(self.host) for change in self.changes)

    @property
    def has_work(self) -> bool:
        return any(change.action.is_change for change in self.changes)


@dataclass(frozen=True)
class SigningRequest:
    """What a host sends to its authority: a CSR for each file, and a key to which shared keys are encrypted."""

    csrs: dict[str, str]
    transport_key: Optional[str] = None


@dataclass(frozen=True)
class SignedBundle:
    """What the authority sends back to a host."""

    signers: dict[str, str]  # For each trust root, this is the certificate or public key that signs.
    bundles: dict[str, str]  # For each trust root, this is all that the host should trust.
    certificates: dict[str, str]
    sealed_keys: dict[str, str]
