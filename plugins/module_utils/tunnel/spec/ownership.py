"""Defines the marks that say whose a record or an object is. They are a stored format, at version 1."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

from ...cloudflare.dns import MAX_COMMENT, Record
from ...kube.client import KubeClient
from ...kube.identity import cluster_uid

COMMENT_PREFIX = "keelson.cluster/"
TARGET_SUFFIX = ".cfargotunnel.com"
# This tells others which names of a local tunnel have a check, since only its own cluster can read its rules.
# It also reminds us of a name's Access application after someone has taken the check out of the rules.
GUARDED = "[access]"
_MARK = re.compile(r"keelson\.cluster/v1 ([0-9a-f]{12}):([0-9a-f]{8}|-)(?: (\S{8}))?")


def digest(*parts: str, length: int) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:length]


@dataclass(frozen=True)
class Owner:
    """Digests, so that the mark fits a record's comment however long the names are."""

    declaration: str
    place: str  # This is the cluster and namespace of its connector, or "-" if we run none.
    label: str  # People read this, and name the tunnel by it. No ownership rests on it.
    former_declaration: str | None = None

    @classmethod
    def of(
        cls, kind: str, name: str, cluster_id: str | None, namespace: str | None, former_name: str | None = None
    ) -> Owner:
        place = digest(cluster_id, namespace, length=8) if cluster_id and namespace else "-"
        return cls(digest(kind, name, length=12), place, name, former_name and digest(kind, former_name, length=12))

    @property
    def mark(self) -> str:
        return f"{COMMENT_PREFIX}v1 {self.declaration}:{self.place}"

    def comment(self, tunnel_id: str, *, says_guarded: bool = False) -> str:
        label = f"{GUARDED} {self.label}" if says_guarded else self.label
        return f"{self.mark} {tunnel_id[:8]} {label}".encode()[:MAX_COMMENT].decode(errors="ignore").rstrip()

    def made(self, mark: str) -> bool:
        """Returns whether this owner wrote a mark. A declaration can gain a connector. The same one in
        another place, or with none, is someone else.
        """
        parts = _MARK.match(mark)
        return bool(parts and parts[1] in (self.declaration, self.former_declaration) and parts[2] in (self.place, "-"))


def is_intact(record: Record) -> bool:
    """Returns whether a record that we marked still points where we pointed it."""
    found = _MARK.match(record.comment)
    return bool(found and found[3] and record.content.startswith(found[3]) and record.content.endswith(TARGET_SUFFIX))


def identify(client: KubeClient, given: str | None) -> str:
    return given or cluster_uid(client, " Or set `cluster_id`, which tells this cluster from others.")
