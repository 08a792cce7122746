"""Reads kustomizations, and decides which of kustomize's options may be used."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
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
_NAMING_FILES = (
    *("patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator"),
    *("crds", "configurations", "openapi"),
)
_NAMING_PLUGINS = ("generators", "transformers", "validators")
_REMOTE = re.compile(r"[a-z+]+://|git::|gh:|[-\w]+@[-.\w]+:|github\.com[/:]", re.IGNORECASE)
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


def fields_of(folder: Path) -> dict[str, Any]:
    """Returns a folder's kustomization, or nothing if it has none that can be read."""
    path = kustomization_in(folder)
    documents = _documents_in(path) if path else []
    return documents[0] if documents and isinstance(documents[0], dict) else {}


class Build:
    """All that kustomize reads to build a folder. `fields` stands in for the folder's own kustomization."""

    def __init__(self, folder: Path, fields: Mapping[str, Any] | None = None) -> None:
        self.folder = folder.resolve()
        self.fields = {self.folder: fields_of(self.folder) if fields is None else fields}  # The outermost is first.
        self.files: dict[Path, None] = {}  # These do not include the kustomizations.
        self.links: dict[Path, Path] = {}  # These paths lead elsewhere than they seem to.
        self.remote_bases: list[str] = []
        folders = [self.folder]
        for current in folders:
            for base in self._visit(current):
                if base not in self.fields:
                    self.fields[base] = fields_of(base)
                    folders.append(base)

    def charts(self) -> Iterator[tuple[Path, Any]]:
        """Yields each entry of `helmCharts`, after the folder in which its chart lies or would be put."""
        for folder, fields in self.fields.items():
            home = folder / str(dig(fields, "helmGlobals", "chartHome") or "charts")
            for _index, entry in children(fields.get("helmCharts")):
                name, version = str(dig(entry, "name")), dig(entry, "version")
                is_pulled = version and dig(entry, "repo")
                yield (home / f"{name}-{version}" / name if is_pulled else home / name).resolve(), entry

    def refuse_outside_files(self, root: Path) -> None:
        """Keeps a kustomization from reading this machine's files once kustomize's own restriction is off."""
        if not all(path.is_relative_to(root.resolve()) for path in (*self.files, *self.fields)):
            raise KeelsonError("A kustomization names a file outside its repository. Move the file into it.")

    def copy_to(self, scratch: Path) -> Path:
        """Copies the files and the kustomizations, each to its own path below `scratch`, and returns the folder."""
        for path in (*filter(None, map(kustomization_in, self.fields)), *self.files):
            with explain_os_errors("copy", path):
                below(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, below(scratch, path))
        below(scratch, self.folder).mkdir(parents=True, exist_ok=True)
        for link, target in sorted(self.links.items()):
            if not os.path.lexists(below(scratch, link)):
                below(scratch, link).parent.mkdir(parents=True, exist_ok=True)
                below(scratch, link).symlink_to(below(scratch, target))
        return below(scratch, self.folder)

    def _visit(self, folder: Path) -> list[Path]:
        """Notes the files that one kustomization names, and returns the folders that it builds on."""
        fields = self.fields[folder]
        entries = [text for field in _NAMING_FOLDERS for text in _texts(fields.get(field))]
        plugins = self._paths(folder, [fields.get(field) for field in _NAMING_PLUGINS])
        settings = [_documents_in(path) for path in plugins if path.is_file()]  # These can name files in turn.
        self.remote_bases += filter(_REMOTE.match, _loaded_by(fields, settings))
        self.files.update(dict.fromkeys(path for path in self._paths(folder, [fields, settings]) if path.is_file()))
        return [path for path in self._paths(folder, entries) if path.is_dir() and kustomization_in(path)]

    def _paths(self, folder: Path, value: Any) -> list[Path]:
        """Lists the texts in a value that name something which exists. A generator's file can be KEY=PATH."""
        names = (os.path.join(folder, text.rpartition("=")[2]) for text in _texts(value))  # noqa: PTH118
        existing = [name for name in names if os.path.exists(name)]  # noqa: PTH110 - Path raises on long names
        paths = {Path(os.path.normpath(name)): Path(name).resolve() for name in existing}
        self.links.update({named: real for named, real in paths.items() if named != real})
        return sorted(set(paths.values()))


def below(scratch: Path, path: Path) -> Path:
    return scratch / path.relative_to(path.anchor)


def refuse_outside_files(folder: Path, root: Path) -> None:
    Build(folder).refuse_outside_files(root)


def _loaded_by(fields: Mapping[str, Any], plugin_settings: Any) -> Iterator[str]:
    """Yields what a kustomization has kustomize load. Wherever that takes a path, it takes a URL too."""
    charts = [entry for _index, entry in children(fields.get("helmCharts"))]
    values = [dig(entry, key) for entry in charts for key in ("valuesFile", "additionalValuesFiles")]
    for text in _texts([*map(fields.get, (*_NAMING_FOLDERS, *_NAMING_FILES)), values, plugin_settings]):
        yield re.sub(r"^[-.\w]+=", "", text)


def _documents_in(path: Path) -> list[Any]:
    return [item.value for item in read_file(path, path.name)[1] if isinstance(item, Document)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    for key, child in children(value):
        if key not in (
            "literals",
            "annotations",
            "commonAnnotations",
            "valuesInline",
        ):  # These hold values, and no paths.
            yield from _texts(child)
