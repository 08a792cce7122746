"""Reads kustomizations, and decides which of kustomize's options may be used."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..core.document import dig
from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.text import quoted
from .documents import Document, children
from .reading import read_file
from .rendering import Capabilities

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_NAMING_FOLDERS = ("resources", "bases", "components", "generators", "transformers", "validators")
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


def named_paths(kustomization: Path, fields: Collection[str] | None = None) -> set[Path]:
    """Lists the existing files and folders that a kustomization names in these fields, or in any."""
    documents = [item.value for item in read_file(kustomization, kustomization.name)[1] if isinstance(item, Document)]
    parts = documents if fields is None else [dig(document, field) for document in documents for field in fields]
    texts = (text for part in parts for text in _texts(part))
    # A generator's file can be written as KEY=PATH.
    paths = (os.path.join(kustomization.parent, text.rpartition("=")[2]) for text in texts)  # noqa: PTH118
    return {Path(path).resolve() for path in paths if os.path.exists(path)}  # noqa: PTH110 - Path raises on long names


def folders_below(folder: Path) -> list[Path]:
    """Lists a kustomization's folder and those of all that it builds on, the outermost first."""
    folders = [folder.resolve()]
    for current in folders:
        kustomization = kustomization_in(current)
        named = sorted(named_paths(kustomization, _NAMING_FOLDERS)) if kustomization else ()
        folders += [path for path in named if path not in folders and path.is_dir() and kustomization_in(path)]
    return folders


def files_below(folder: Path) -> list[Path]:
    """Lists the files that building a kustomization reads, other than the kustomizations themselves."""
    kustomizations = filter(None, map(kustomization_in, folders_below(folder)))
    return list(dict.fromkeys(path for one in kustomizations for path in sorted(named_paths(one)) if path.is_file()))


def fields_of(folder: Path) -> dict[str, Any]:
    """Returns a folder's kustomization, or nothing if it has none that can be read."""
    path = kustomization_in(folder)
    documents = [item.value for item in read_file(path, path.name)[1] if isinstance(item, Document)] if path else []
    return documents[0] if documents and isinstance(documents[0], dict) else {}


def charts_below(folder: Path) -> list[Path]:
    """Lists where the charts lie, or would be put, that a kustomization inflates."""
    charts = []
    for current in folders_below(folder):
        fields = fields_of(current)
        home = current / str(dig(fields, "helmGlobals", "chartHome") or "charts")
        charts += [(home / str(dig(entry, "name"))).resolve() for _index, entry in children(fields.get("helmCharts"))]
    return charts


def copy_kustomization(folder: Path, scratch: Path) -> Path:
    """Copies all that a build reads to its own path below `scratch`, for a build that writes."""
    kustomizations = [path for path in map(kustomization_in, folders_below(folder)) if path]
    for path in (*kustomizations, *files_below(folder), *charts_below(folder)):
        target = scratch / path.relative_to(path.anchor)
        with explain_os_errors("copy", path):
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                (partial(shutil.copytree, dirs_exist_ok=True) if path.is_dir() else shutil.copyfile)(path, target)
    return scratch / folder.resolve().relative_to(folder.resolve().anchor)


def refuse_outside_files(folder: Path, root: Path) -> None:
    """Keeps a kustomization from reading this machine's files once kustomize's own restriction is off."""
    if not all(path.is_relative_to(root.resolve()) for path in files_below(folder)):
        raise KeelsonError("A kustomization names a file outside its repository. Move the file into it.")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    for key, child in children(value):
        if key not in ("literals", "commonAnnotations", "valuesInline"):  # These hold values, and no paths.
            yield from _texts(child)
