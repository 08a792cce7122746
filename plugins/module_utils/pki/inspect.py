"""Step 1, on each host: gather public facts about its folder. Writes nothing."""

from __future__ import annotations

import platform
import time
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

from .certificates import load_certificates
from .folder import TRANSPORT, Folder, is_exposed
from .keys import DamagedError, key_id, load_private, load_public
from .kubeconfigs import Kubeconfig
from .messages import FileFacts, Inspection
from .settings import Settings

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def inspect(settings: Settings) -> Inspection:
    folder = Folder(settings.root)
    files = {}
    for pair in settings.pairs:
        for file in (pair.public,) if pair.is_kubeconfig else (pair.public, pair.key):
            if found := folder.read(pair, file):
                files[file] = _facts(file, *found)
    return Inspection(
        location=_location(folder.root),
        now=int(time.time()),
        record=folder.record(),
        files=files,
        unfinished=tuple(pair for pair in (*settings.pairs, TRANSPORT) if folder.is_unfinished(pair)),
    )


def _facts(file: str, content: bytes, mode: int) -> FileFacts:
    try:
        facts = _parse(file, content.removeprefix(BOM_UTF8))
    except DamagedError as error:
        return FileFacts(problem=str(error))
    return replace(facts, exposed=is_exposed(file, mode), has_bom=content.startswith(BOM_UTF8))


def _parse(file: str, content: bytes) -> FileFacts:
    if file.endswith(".key"):
        return FileFacts(key_id=key_id(load_private(content).public_key()))
    if file.endswith(".pub"):
        return FileFacts(key_id=key_id(load_public(content)))
    if file.endswith(".crt"):
        return FileFacts(certificates=_pems(content))
    config = Kubeconfig.parse(content)
    facts = FileFacts(server=config.server, has_other_entries=config.has_other_entries)
    if not config.certificate:
        return replace(facts, embedded=False)
    try:
        key = load_private(config.key).public_key()
        return replace(facts, certificates=_pems(config.certificate), trusted=_pems(config.ca), key_id=key_id(key))
    except DamagedError as error:
        return replace(facts, problem=f"embeds data that {error}")


def _pems(content: bytes) -> tuple[str, ...]:
    """Written out afresh, so that a key pasted into the same file stays behind."""
    return tuple(certificate.pem for certificate in load_certificates(content))


def _location(root: Path) -> str:
    # Cloned machines share a machine id, and containers a boot id; neither shares both that and the host name.
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return f"{boot}:{platform.node()}:{root.resolve()}"
