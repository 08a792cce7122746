"""Holds the program that a joined host's timer runs, and packs it as a zipapp."""

from __future__ import annotations

import io
import pkgutil
import sys
import zipfile
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors, locked, write_atomically
from ...core.outcomes import Action, Outcome, Ref
from ..host.folder import read_file
from ..host.state_files import StateFiles
from ..model.plans import FolderSpec
from ..model.stored import JOIN_STATE
from .join import TOKEN, Trust, join

_PACKAGES = ("core", "pki")
_ENTRY = "import sys\nfrom keelson.pki.cfssl.renewer import main\nsys.exit(main(sys.argv[1:]))\n"


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(f"Give the folder that holds {JOIN_STATE}.", file=sys.stderr)
        return 2
    folder = Path(arguments[0])
    try:
        join_state = StateFiles(FolderSpec(str(folder), "")).join_state()
        if join_state is None:
            raise KeelsonError(f"{folder} holds no {JOIN_STATE}. Run pki_join.")
        with explain_os_errors("read", folder / TOKEN):
            token = (folder / TOKEN).read_text(errors="replace")
        report = join(join_state, token, Trust(), check_mode=False)
    except KeelsonError as error:
        print(error, file=sys.stderr)
        return 1
    for outcome in report.outcomes:
        if outcome.action is not Action.UNCHANGED:
            print(f"{outcome.ref}: {outcome.action.value} ({'; '.join(outcome.reasons)})")
    print(*report.warnings, sep="\n", end="\n" if report.warnings else "", file=sys.stderr)
    return int(any(outcome.action is Action.FAILED for outcome in report.outcomes))


def install_renewer(path: Path, host: str, *, check_mode: bool) -> Outcome:
    ref, found, content = Ref("Program", host, str(path)), read_file(path), _zipapp()
    if found and found[0] == content:
        return Outcome(ref, Action.UNCHANGED)
    if not check_mode:
        with locked(path.parent):
            write_atomically(path, content, 0o755)
    return Outcome(ref, Action.UPDATED if found else Action.CREATED)


def _zipapp() -> bytes:
    """Packs the very modules that Ansible sent to this host, in the same bytes each time."""
    sources = {"__main__.py": _ENTRY, "keelson/__init__.py": ""}
    for package in _PACKAGES:
        sources.update(_sources(package))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source)
    return buffer.getvalue()


def _sources(package: str) -> Iterator[tuple[str, str]]:
    """Yields the files of a package below module_utils and of all its subpackages, with their paths in the zipapp."""
    module_utils = __name__.removesuffix(".pki.cfssl.renewer")
    folder = "keelson/" + package.replace(".", "/")
    yield f"{folder}/__init__.py", ""
    for module in pkgutil.iter_modules(import_module(f"{module_utils}.{package}").__path__):
        if module.ispkg:
            yield from _sources(f"{package}.{module.name}")
        else:
            spec: Any = find_spec(f"{module_utils}.{package}.{module.name}")
            yield f"{folder}/{module.name}.py", spec.loader.get_data(spec.origin).decode()
