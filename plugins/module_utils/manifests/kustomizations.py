"""Reads kustomizations, and decides which of kustomize's options may be used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.text import quoted
from .documents import Document, children
from .reading import read_file
from .rendering import Capabilities

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_SWITCHES = ("--enable-helm", "--enable-managedby-label")
_WITH_VALUE = ("--load-restrictor", "--reorder", "--helm-kube-version", "--helm-api-versions")
# These would run programs that a repository names. Without them, a kustomization that needs a plugin fails and says so.
_NEVER_PASSED = ("--enable-alpha-plugins", "--enable-exec")


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in NAMES if (folder / name).is_file()), None)


def build_flags(options: str, capabilities: Callable[[], Capabilities]) -> list[str]:
    """Turns options as in Argo CD's `kustomize.buildOptions` into flags that are safe to pass on."""
    flags, words = [], iter(options.split())
    for word in words:
        name, equals, value = word.partition("=")
        if name in _WITH_VALUE:
            flags.append(f"{name}={value if equals else next(words, '')}")
        elif name in _SWITCHES:
            flags.append(word)
        elif name not in _NEVER_PASSED:
            raise KeelsonError(f"The kustomize option {quoted(name)} cannot be reproduced here.")
    uses_helm = "--enable-helm" in flags or "--enable-helm=true" in flags
    return [*capabilities().flags("helm-"), *flags] if uses_helm else flags


def named_paths(kustomization: Path) -> set[Path]:
    """Lists the existing files and folders that a kustomization names, in any of its fields."""
    documents = [item for item in read_file(kustomization, kustomization.name)[1] if isinstance(item, Document)]
    texts = (text for document in documents for text in _texts(document.value))
    # A generator's file can be written as KEY=PATH.
    paths = (os.path.join(kustomization.parent, text.rpartition("=")[2]) for text in texts)  # noqa: PTH118
    return {Path(path).resolve() for path in paths if os.path.exists(path)}  # noqa: PTH110 - Path raises on long names


def refuse_outside_files(folder: Path, root: Path) -> None:
    """Keeps a kustomization from reading this machine's files once kustomize's own restriction is off."""
    folders = [folder.resolve()]
    for current in folders:
        kustomization = kustomization_in(current)
        for path in named_paths(kustomization) if kustomization else ():
            if path.is_file() and not path.is_relative_to(root.resolve()):
                raise KeelsonError("A kustomization names a file outside its repository. Move the file into it.")
            if path.is_dir() and path not in folders:
                folders.append(path)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    for key, child in children(value):
        if key not in ("literals", "commonAnnotations", "valuesInline"):  # These hold values, and no paths.
            yield from _texts(child)
