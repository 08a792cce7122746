"""The authority's keys, on their way off its host and back.

Between host and controller they are sealed to a one-time key, so the passphrase never leaves the controller. The file
is JSON at format 1: a header, and the files under AES-256-GCM with a key from scrypt and the header as associated data.
"""

from __future__ import annotations

import hashlib
import json
import os
from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import PRIVATE, explained, locked, write_atomically
from ..core.outcomes import Action, Outcome, Ref
from .certificates import load_certificates
from .folder import Folder, read_file
from .identities import is_key
from .inventory import title
from .journal import ROTATIONS, Journal
from .keys import DamagedError, key_id, load_private
from .settings import Settings

with suppress(ImportError):  # the module names a missing library
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

LABEL = "backup"
MIN_PASSPHRASE = 16
_FORMAT = 1
_SUFFIX = ".keelson-backup"
_NONCE = bytes(12)  # each salt, and so each key, is used once


def gather(settings: Settings) -> bytes:
    """Files go by what they are, not by where they lie, so that they can be restored to another folder."""
    folder, paths = Folder(settings.place), _paths(settings)
    files = {name: found[0] for name, path in paths.items() if (found := read_file(folder.root / path))}
    for name, stored in settings.stores.items():
        held, public = _key_id(files.get(f"{name} key")), files.get(f"{name} public", b"")
        if not held or (stored.subject and not _vouches_for(public, held)):
            raise KeelsonError(
                f"{folder.root / stored.pair.key} or its certificate is missing or damaged, so no backup was made."
            )
    return json.dumps({name: b64encode(content).decode() for name, content in sorted(files.items())}).encode()


def restore(settings: Settings, payload: bytes, host: str, *, check_mode: bool) -> list[Outcome]:
    """Fills in what is missing or damaged. A sound key is never overwritten."""
    folder, paths = Folder(settings.place), _paths(settings)
    saved = {name: b64decode(content) for name, content in json.loads(payload).items()}
    if saved.keys() - paths.keys() or any(f"{name} key" not in saved for name in settings.stores):
        raise KeelsonError("The backup is of another layout. Correct `pki_layout`.")
    present = {name: found[0] for name in saved if (found := read_file(folder.root / paths[name]))}
    known = {_key_id(content) for name, content in saved.items() if is_key(paths[name])}
    for name in settings.stores:
        is_finished = f"{name} next" in saved and f"{name} next" not in present and ROTATIONS not in present
        if is_finished and _key_id(present.get(f"{name} key")) == _key_id(saved[f"{name} next"]):
            raise KeelsonError(
                f"The backup is from the middle of a rotation of {name} that has ended. Take the newest."
            )
    due = []
    for name in saved:
        held = _key_id(present.get(name)) if is_key(paths[name]) else b"-----END" in present.get(name, b"")
        if is_key(paths[name]) and held and held not in known:
            raise KeelsonError(f"{folder.root / paths[name]} is not the key in the backup. Move it away to go back.")
        if not (held or (name == ROTATIONS and name in present)):
            due.append(name)
    if due and not check_mode:
        with locked(folder.root):
            for name in sorted(due, key=lambda name: name != ROTATIONS):  # first, since it says what the rest mean
                folder.write(paths[name], saved[name])
    action = {name: Action.UPDATED if name in present else Action.CREATED for name in due}
    return [Outcome(Ref("File", host, paths[name]), action.get(name, Action.UNCHANGED)) for name in saved]


def save(payload: bytes, folder: Path, cluster: str, passphrase: str, *, check_mode: bool) -> Outcome:
    """Each state of the authority gets one file, and none that opens is ever replaced."""
    _check(passphrase)
    with suppress(KeelsonError):
        if load(newest := newest_in(folder, cluster), cluster, passphrase) == payload:
            return Outcome(Ref("Backup", "", str(newest)), Action.UNCHANGED)
    created, salt = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}", os.urandom(16)
    path = folder / f"{_stem(cluster)}-{created}{_SUFFIX}"
    if not check_mode:
        header = {"format": _FORMAT, "cluster": cluster, "created": created, "salt": b64encode(salt).decode()}
        data = _cipher(passphrase, salt).encrypt(_NONCE, payload, json.dumps(header, sort_keys=True).encode())
        with locked(folder):
            write_atomically(path, json.dumps({**header, "data": b64encode(data).decode()}).encode() + b"\n", PRIVATE)
    return Outcome(Ref("Backup", "", str(path)), Action.CREATED, ("no backup holds the authority as it is now",))


def newest_in(folder: Path, cluster: str) -> Path:
    if not (paths := sorted(folder.glob(f"{_stem(cluster)}-*{_SUFFIX}"))):
        raise KeelsonError(f"{folder} holds no backup of {title(cluster)}. Check `pki_backup_dir` and `pki_cluster`.")
    return paths[-1]


def load(path: Path, cluster: str, passphrase: str) -> bytes:
    with explained("read", path):
        content = path.read_bytes()
    try:
        header = json.loads(content)
        if header["format"] > _FORMAT:
            raise KeelsonError(f"A later release wrote {path}. Upgrade keelson.cluster.")
        if header["cluster"] != cluster:
            raise KeelsonError(f"{path} is a backup of {title(header['cluster'])}, not of {title(cluster)}.")
        data, salt = b64decode(header.pop("data")), b64decode(header["salt"])
        return _cipher(passphrase, salt).decrypt(_NONCE, data, json.dumps(header, sort_keys=True).encode())
    except InvalidTag:
        raise KeelsonError(
            f"{path} does not open: `pki_backup_passphrase` is wrong, or the file was altered."
        ) from None
    except (ValueError, LookupError, TypeError):
        raise KeelsonError(f"{path} is damaged, or is no backup. Name another in `pki_backup_file`.") from None


def _paths(settings: Settings) -> dict[str, str]:
    paths = {ROTATIONS: settings.place.records + ROTATIONS}
    for name, stored in settings.stores.items():
        coming = Journal(settings.place).next_key(name).key
        paths.update({f"{name} public": stored.pair.public, f"{name} key": stored.pair.key, f"{name} next": coming})
    return paths


def _vouches_for(pem: bytes, key: str) -> bool:
    with suppress(DamagedError):
        return key in {certificate.key_id for certificate in load_certificates(pem)}
    return False


def _key_id(pem: bytes | None) -> str:
    with suppress(DamagedError):
        return key_id(load_private(pem or b"").public_key())
    return ""


def _stem(cluster: str) -> str:
    """Readable, and unique whatever the cluster's name holds."""
    plain = "".join(character for character in cluster if character.isascii() and character.isalnum())
    return f"{plain[:40] or 'pki'}-{hashlib.sha256(cluster.encode()).hexdigest()[:8]}"


def _check(passphrase: str) -> None:
    if len(passphrase.strip()) < MIN_PASSPHRASE:
        raise KeelsonError(f"`pki_backup_passphrase` must have at least {MIN_PASSPHRASE} characters.")


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, 32, n=2**16, r=8, p=2).derive(passphrase.strip().encode()))
