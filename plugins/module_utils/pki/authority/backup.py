"""Takes the keys off an authority for a backup, and puts them back.

Between the host and the controller they are encrypted to a one-time key, so the passphrase never leaves the controller.
The payload is JSON. It names each file for what it is, such as "ca key", so it can be restored to another folder.
"""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import KeelsonError
from ...core.files import locked
from ...core.outcomes import Action, Outcome, Ref
from ..config.settings import Settings
from ..host.file_facts import is_readable
from ..host.folder import Folder, read_file
from ..host.request import transport_key
from ..host.state_files import StateFiles
from ..model.layout import is_key
from ..model.stored import ROTATIONS, next_key
from ..x509.certificates import load_certificates, public_id
from ..x509.key_transport import public_part, seal, unseal
from ..x509.keys import DamagedError, key_id, load_private

TRANSPORT_LABEL = "backup"

Files = Mapping[str, bytes]  # The keys are names in the payload.


class _Names(NamedTuple):
    """The names of one trust root's files in the payload. They are part of the stored format."""

    public: str
    key: str
    next_key: str

    @classmethod
    def of(cls, trust_root: str) -> _Names:
        return cls(f"{trust_root} public", f"{trust_root} key", f"{trust_root} next")


def gather(settings: Settings) -> bytes:
    """Returns the payload, or refuses if a trust root is not whole."""
    files = _read_files(settings)
    for name, stored in settings.authority_files.items():
        names = _Names.of(name)
        if name == settings.may_lack and names.key not in files:
            files.pop(names.public, None)
            continue
        key = _key_id(files.get(names.key))
        is_damaged = names.public in files and not is_readable(stored.pair.public, files[names.public])
        if not key or is_damaged or (stored.subject and not _certifies(files.get(names.public, b""), key)):
            path = Path(settings.root, stored.pair.key)
            raise KeelsonError(f"{path} or its public part is missing or damaged, so no backup was made.")
    _check_new_keys(files, settings)
    return json.dumps({name: b64encode(content).decode() for name, content in sorted(files.items())}).encode()


def restore(settings: Settings, payload: bytes, host: str) -> list[Outcome]:
    """Fills in what the authority lacks, or has in a damaged state. A sound file is never overwritten."""
    paths = _paths(settings)
    saved = {name: b64decode(content) for name, content in json.loads(payload).items()}
    _check_same_layout(saved, settings)
    present = {name: content for name, content in _read_files(settings).items() if name in saved}
    _check_rotation_has_not_ended(saved, present, settings)
    _check_no_other_key(saved, present, settings)

    due = [name for name in saved if not _is_sound(name, paths[name], present)]
    _write_files({name: saved[name] for name in due}, settings)

    outcomes = []
    for name in saved:
        action = Action.UNCHANGED
        if name in due:
            action = Action.UPDATED if name in present else Action.CREATED
        outcomes.append(Outcome(Ref("File", host, paths[name]), action))
    return outcomes


def export_sealed(settings: Settings, receiver: str) -> str:
    """Returns the payload, encrypted to the controller's one-time key."""
    return seal(gather(settings), receiver, TRANSPORT_LABEL)


def offer_transport_key(settings: Settings) -> str:
    """Stages a one-time key on the authority, and returns the public part to which a payload is encrypted."""
    folder = Folder(settings.folder_spec)
    with locked(folder.root):
        return public_part(transport_key(folder))


def restore_sealed(settings: Settings, sealed: str, host: str) -> list[Outcome]:
    folder = Folder(settings.folder_spec)
    payload = unseal(sealed, folder.staged_key(folder.transport) or b"", TRANSPORT_LABEL)
    with locked(folder.root):
        folder.tidy(folder.transport)
    if payload is None:
        raise KeelsonError("Another run replaced this host's transport key. Run again.")
    return restore(settings, payload, host)


def _check_new_keys(files: Files, settings: Settings) -> None:
    """Refuses unless the key that each rotation brings in is there, either in waiting or already in use."""
    for name, rotation in StateFiles(settings.folder_spec).rotations().items():
        names = _Names.of(name)
        if public_id(rotation.new) not in {_key_id(files.get(names.next_key)), _key_id(files.get(names.key))}:
            path = Path(settings.root, next_key(settings.folder_spec.prefix, name).key)
            raise KeelsonError(f"{path} is missing or damaged, so no backup was made. Restore the authority.")


def _check_same_layout(saved: Files, settings: Settings) -> None:
    has_unknown_files = bool(saved.keys() - _paths(settings).keys())
    lacks_a_key = any(
        _Names.of(name).key not in saved for name in settings.authority_files.keys() - {settings.may_lack}
    )
    if has_unknown_files or lacks_a_key:
        raise KeelsonError("The backup is of another layout. Correct `pki_layout`.")


def _check_rotation_has_not_ended(saved: Files, present: Files, settings: Settings) -> None:
    """Refuses to restore the record of a finished rotation, which would bring its old key back into trust."""
    if ROTATIONS in present:
        return
    for name in settings.authority_files:
        names = _Names.of(name)
        if names.next_key not in saved or names.next_key in present:
            continue
        in_use = _key_id(present.get(names.key))
        if in_use and in_use == _key_id(saved[names.next_key]):
            raise KeelsonError(
                f"The backup is from the middle of a rotation of {name} that has ended. Take the newest."
            )


def _check_no_other_key(saved: Files, present: Files, settings: Settings) -> None:
    """Refuses an authority that holds a sound key which the backup does not know."""
    paths = _paths(settings)
    key_names = [name for name in saved if is_key(paths[name])]
    known = {_key_id(saved[name]) for name in key_names}
    for name in key_names:
        found = _key_id(present.get(name))
        if found and found not in known:
            path = Path(settings.root, paths[name])
            raise KeelsonError(f"{path} is not the key in the backup. Move it away to go back.")


def _is_sound(name: str, path: str, present: Files) -> bool:
    if name not in present:
        return False
    if name == ROTATIONS:
        return True
    return is_readable(path, present[name])


def _read_files(settings: Settings) -> dict[str, bytes]:
    files = {}
    for name, path in _paths(settings).items():
        if found := read_file(Path(settings.root, path)):
            files[name] = found[0]
    return files


def _write_files(files: Files, settings: Settings) -> None:
    if not files:
        return
    folder = Folder(settings.folder_spec)
    paths = _paths(settings)
    # The rotation's record goes first, since it says what the other files mean.
    in_order = sorted(files, key=lambda name: name != ROTATIONS)
    with locked(folder.root):
        for name in in_order:
            folder.write(paths[name], files[name])


def _paths(settings: Settings) -> dict[str, str]:
    """Returns where this authority keeps each file that a payload can hold."""
    prefix = settings.folder_spec.prefix
    paths = {ROTATIONS: prefix + ROTATIONS}
    for name, stored in settings.authority_files.items():
        names = _Names.of(name)
        paths[names.public] = stored.pair.public
        paths[names.key] = stored.pair.key
        paths[names.next_key] = next_key(prefix, name).key
    return paths


def _certifies(pem: bytes, key: str) -> bool:
    with suppress(DamagedError):
        return key in {certificate.key_id for certificate in load_certificates(pem)}
    return False


def _key_id(pem: bytes | None) -> str:
    """Returns the fingerprint of a private key, or an empty string if it is missing or damaged."""
    with suppress(DamagedError):
        return key_id(load_private(pem or b"").public_key())
    return ""
