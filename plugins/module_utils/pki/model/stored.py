"""Defines the records that stay in a PKI folder, and their JSON at format 1.

Each key is spelt out in `to_json` and `from_json`, so that renaming a Python field cannot change what is on disk.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum

from ...core.document import Node
from .layout import Pair

FORMAT = 1

MARKER = "keelson.json"
ROTATIONS = "keelson-rotation.json"
JOIN_STATE = "keelson-join.json"
PENDING = "keelson-pending.json"
LEASE = "keelson-lease.json"
ISSUED = "keelson-issued.jsonl"
NEXT_KEY = "keelson-next-"

Json = dict[str, object]


def _unless_empty(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value}


def _later(node: Node, key: str, default: object) -> Node:
    """Returns a field that earlier releases did not write."""
    return node.members().get(key, Node(default))


def _texts(node: Node) -> tuple[str, ...]:
    return tuple(element.require(str) for element in node.elements())


def next_key(prefix: str, trust_root: str) -> Pair:
    """Returns where the authority keeps the key that a rotation brings in. Only its `key` is ever written."""
    stem = prefix + NEXT_KEY + trust_root.replace("/", "-")
    return Pair(f"{stem}.crt", f"{stem}.key")


class Stage(IntEnum):
    """A stage of a rotation. Each is finished on every host before the next begins.

    The numbers are stored, so they never change. Stages follow in the order in which they are written here.
    """

    TRUST = 1  # Hosts come to trust both keys.
    TRUSTED = 2  # Every host trusts both keys, so a pod that starts from now on does too.
    SIGN = 3  # The new key signs.
    DROP = 4  # Hosts cease to trust the old key.
    DONE = 5  # The record and the spare copy of the new key are removed.

    @property
    def label(self) -> str:
        return self.name.lower()

    def follows(self, earlier: Stage) -> bool:
        order = list(Stage)
        return order.index(self) == order.index(earlier) + 1

    def has_reached(self, stage: Stage) -> bool:
        order = list(Stage)
        return order.index(self) >= order.index(stage)


@dataclass(frozen=True)
class Rotation:
    """The progress of one trust root's rotation. It alone says which key signs and which keys are trusted."""

    stage: Stage
    old: str  # This is a certificate in PEM, or a public key for the service accounts.
    new: str
    since: int  # The stage began at this Unix time.
    # Release 0.2.0 wrote none of the fields below, and each is left out while it is empty.
    cross: str = ""  # This is the new CA's key in a certificate that the old CA signed.
    signed_at: int = 0  # From this time on, every host has signed with the new key.
    api_services: tuple[str, ...] = ()  # These aggregated API servers worked at some stage, and must go on doing so.

    @property
    def signer(self) -> str:
        return self.new if self.stage.has_reached(Stage.SIGN) else self.old

    @property
    def bundle(self) -> tuple[str, ...]:
        """Returns what is trusted. The signer comes first, since kubeadm pairs a key with the first certificate."""
        if self.stage.has_reached(Stage.DROP):
            return (self.new,)
        return (self.new, self.old) if self.stage is Stage.SIGN else (self.old, self.new)

    def to_json(self) -> Json:
        later = _unless_empty(cross=self.cross, signed_at=self.signed_at, api_services=list(self.api_services))
        return {"stage": int(self.stage), "old": self.old, "new": self.new, "since": self.since, **later}

    @classmethod
    def from_json(cls, node: Node) -> Rotation:
        return cls(
            stage=Stage(node["stage"].require(int)),
            old=node["old"].require(str),
            new=node["new"].require(str),
            since=node["since"].require(int),
            cross=_later(node, "cross", "").require(str),
            signed_at=_later(node, "signed_at", 0).require(int),
            api_services=_texts(_later(node, "api_services", [])),
        )


@dataclass(frozen=True)
class Lease:
    """The run that is renewing or rotating a cluster."""

    machine: str
    process: int

    def to_json(self) -> Json:
        return {"machine": self.machine, "process": self.process}

    @classmethod
    def from_json(cls, node: Node) -> Lease:
        return cls(machine=node["machine"].require(str), process=node["process"].require(int))


@dataclass(frozen=True)
class FolderMarker:
    """The mark that we have written to a folder, and for which cluster."""

    cluster: str
    leaves: tuple[str, ...]  # These certificates and kubeconfigs are ours to replace.
    # A takeover kept the subjects of these files, and the key types of those, although the inventory gave these types.
    subjects: dict[str, tuple[str, ...]] = field(default_factory=dict)
    key_types: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> Json:
        kept = _unless_empty(subjects=self.subjects, key_types=self.key_types)
        return {"cluster": self.cluster, "leaves": list(self.leaves), **kept}

    @classmethod
    def from_json(cls, node: Node) -> FolderMarker:
        return cls(
            cluster=node["cluster"].require(str),
            leaves=_texts(node["leaves"]),
            subjects={file: _texts(parts) for file, parts in _later(node, "subjects", {}).members().items()},
            key_types={file: name.require(str) for file, name in _later(node, "key_types", {}).members().items()},
        )


@dataclass(frozen=True)
class SignerEndpoint:
    """The address of a cfssl signer, and what to ask it for."""

    url: str
    label: str = ""
    profile: str = ""  # If it is empty, each certificate takes `client`, `server` or `client-server`.
    timeout: int = 120

    def to_json(self) -> Json:
        return {"url": self.url, "label": self.label, "profile": self.profile, "timeout": self.timeout}

    @classmethod
    def from_json(cls, node: Node) -> SignerEndpoint:
        return cls(
            url=node["url"].require(str),
            label=node["label"].require(str),
            profile=node["profile"].require(str),
            timeout=node["timeout"].require(int),
        )


@dataclass(frozen=True)
class JoinState:
    """Everything but the token that a joined host needs in order to renew by itself."""

    host: str
    variables: str  # This is JSON, whose keys are those of `config.settings.parse_settings`.
    signer: SignerEndpoint

    def to_json(self) -> Json:
        return {"host": self.host, "variables": self.variables, "signer": self.signer.to_json()}

    @classmethod
    def from_json(cls, node: Node) -> JoinState:
        return cls(
            host=node["host"].require(str),
            variables=node["variables"].require(str),
            signer=SignerEndpoint.from_json(node["signer"]),
        )
