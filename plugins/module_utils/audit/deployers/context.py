"""Defines what a deployer is rendered in. A deployer is an object that has a controller deploy other objects."""

from __future__ import annotations

import os
import re
import shutil
from base64 import b64decode
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

from ...core.document import dig
from ...core.errors import KeelsonError
from ...core.programs import run_program
from ...core.text import listed
from ...manifests.documents import Key
from ..inputs.renders import Render, Renders
from ..model.subjects import Origin, Subject, is_encrypted

Deployed = Union[Render, KeelsonError]
_CIPHERTEXT = "ENC[AES256_GCM,"


class NotHereError(KeelsonError):
    """What an object deploys cannot be rendered from this repository."""


class NotYetError(Exception):
    """An object that a deployer names may still come from another render."""


@dataclass(frozen=True)
class Repository:
    tops: Sequence[Path]  # A source's path may start at any of these.
    remotes: Collection[str]

    @classmethod
    def around(cls, folders: Sequence[Path]) -> Repository:
        top = _git(folders[0], "rev-parse", "--show-toplevel")
        urls = _git(folders[0], "config", "--get-regexp", r"^remote\..*\.url$")[1::2]
        return cls([*([Path(" ".join(top))] if top else []), *folders], {_name_in(url) for url in urls})

    def top_with(self, url: object, path: str) -> Path:
        """Without a remote to compare with, a source is taken to be here if its path is."""
        if not (url and self.remotes) or _name_in(str(url)) in self.remotes:
            for top in self.tops:
                if os.path.exists(top / path) and (top / path).resolve().is_relative_to(top.resolve()):  # noqa: PTH110
                    return top.resolve()
        raise NotHereError("Its source is not in this repository.")


@dataclass(frozen=True)
class Context:
    """All that one deployer's renders depend on, beside the deployer."""

    deployer: Subject
    repository: Repository
    renders: Renders
    is_excluded: Callable[[Path], bool]
    candidates: Mapping[tuple[str, str], Sequence[Subject]]  # These are the objects so far, by kind and name.
    may_wait: bool
    is_private: bool  # The deployer was made with a Secret's value.

    def find(self, kind: str, name: str, namespace: str = "", *, is_optional: bool = False) -> Subject | None:
        """Finds an object that the deployer names. One from another cluster's render serves only if it is needed."""
        namespace = namespace or self.deployer.namespace
        namesakes = [other for other in self.candidates.get((kind, name), ()) if _may_be_in(other, namespace)]
        near = [other for other in namesakes if other.scope in (self.deployer.scope, "")]
        if not near and self.may_wait:
            raise NotYetError
        return max(near if near or is_optional else namesakes, key=self._closeness, default=None)

    def _closeness(self, other: Subject) -> tuple[bool, bool, int]:
        own_file, other_file = Path(self.deployer.document.file), Path(other.document.file)
        shared_parts = len({own_file, *own_file.parents} & {other_file, *other_file.parents})
        return other.scope == self.deployer.scope, other.namespace == self.deployer.namespace, shared_parts

    def origin_at(self, *keys: Key) -> Origin:
        """What has no file in the repository is reported at its deployer."""
        return lambda _subject, _keys: self.deployer.place_of(keys)


def refuse_fields(paths: Collection[str]) -> None:
    if paths:
        raise NotHereError(f"It sets {listed(paths)}, whose effect cannot be reproduced here.")


def texts_in(holder: Subject) -> dict[str, str | None]:
    """Returns the keys of a ConfigMap or a Secret. The value is None where it cannot be read, as under SOPS."""
    plain, stored = (dig(holder.value, field) for field in ("stringData", "data"))
    decode = _decoded if holder.kind == "Secret" else str
    texts = {key: decode(value) for key, value in stored.items()} if isinstance(stored, dict) else {}
    texts.update({key: str(value) for key, value in plain.items()} if isinstance(plain, dict) else {})
    # A generator can make a Secret from an encrypted file, which Flux decrypts first.
    return {key: None if is_encrypted(holder) or _CIPHERTEXT in (text or "") else text for key, text in texts.items()}


def _decoded(text: Any) -> str | None:
    try:
        return b64decode(text).decode()
    except (ValueError, TypeError):
        return None


def _may_be_in(subject: Subject, namespace: str) -> bool:
    return not (subject.namespace and namespace) or subject.namespace == namespace


def _git(folder: Path, *arguments: str) -> list[str]:
    if not shutil.which("git"):
        return []
    return run_program(["git", *arguments], folder=folder, seconds=10).stdout.decode(errors="replace").split()


def _name_in(url: str) -> str:
    """Returns a repository's owner and name, which are the same over SSH, over HTTPS and on a mirror."""
    return "/".join(re.split(r"[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])
