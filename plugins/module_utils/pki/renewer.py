"""The program that a joined host's timer runs, and the zipapp that carries it."""

from __future__ import annotations

import io
import pkgutil
import sys
import zipfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import explained, locked, write_atomically
from ..core.outcomes import Action, Outcome, Ref
from .folder import read_file
from .join import TOKEN, Trust, join
from .journal import MEMBERSHIP, Journal
from .messages import Place

_PACKAGES = ("core", "pki")
_ENTRY = "import sys\nfrom keelson.pki.renewer import main\nsys.exit(main(sys.argv[1:]))\n"


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(f"Give the folder that holds {MEMBERSHIP}.", file=sys.stderr)
        return 2
    folder = Path(arguments[0])
    try:
        membership = Journal(Place(str(folder), "")).membership()
        if membership is None:
            raise KeelsonError(f"{folder} holds no {MEMBERSHIP}. Run pki_join.")
        with explained("read", folder / TOKEN):
            token = (folder / TOKEN).read_text(errors="replace")
        report = join(membership, token, Trust(), check_mode=False)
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
    """From the very modules that Ansible sent here, in the same bytes each time."""
    parent = __name__.rsplit(".", 2)[0]
    sources = {"__main__.py": _ENTRY, "keelson/__init__.py": ""}
    for package in _PACKAGES:
        sources[f"keelson/{package}/__init__.py"] = ""
        for module in pkgutil.iter_modules(import_module(f"{parent}.{package}").__path__):
            spec: Any = find_spec(f"{parent}.{package}.{module.name}")
            sources[f"keelson/{package}/{module.name}.py"] = spec.loader.get_data(spec.origin).decode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source)
    return buffer.getvalue()
