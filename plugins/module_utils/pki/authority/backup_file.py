"""Keeps an authority's keys in encrypted files on the controller.

A file is JSON at format 1: a header, and the keys under AES-256-GCM. The cipher's key comes from the passphrase through
scrypt, and the header is the associated data.
"""

from __future__ import annotations

import hashlib
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import PRIVATE, explain_os_errors, locked, write_atomically
from ...core.outcomes import Action, Outcome, Ref
from ..model.layout import title

with suppress(ImportError):  # The module names a missing library.
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

MIN_PASSPHRASE = 16
_FORMAT = 1
_SUFFIX = ".keelson-backup"
_TIME = "%Y%m%dT%H%M%S.%fZ"
_NONCE = bytes(12)  # Each salt, and so each key, is used once.


def save(payload: bytes, folder: Path, cluster: str, passphrase: str, *, check_mode: bool) -> Outcome:
    """Writes a new file unless the newest one holds the same keys. No file is ever replaced."""
    if len(passphrase.strip()) < MIN_PASSPHRASE:
        raise KeelsonError(f"`pki_backup_passphrase` must have at least {MIN_PASSPHRASE} characters.")
    with suppress(KeelsonError):  # There is no backup yet, or the newest does not open.
        newest = newest_in(folder, cluster)
        if load(newest, cluster, passphrase) == payload:
            return Outcome(Ref("Backup", "", str(newest)), Action.UNCHANGED)
    created = f"{_next_time(folder, cluster):{_TIME}}"
    path = folder / f"{_stem(cluster)}-{created}{_SUFFIX}"
    if not check_mode:
        content = _encrypt(payload, cluster, created, passphrase)
        with locked(folder):
            write_atomically(path, content, PRIVATE)
    return Outcome(Ref("Backup", "", str(path)), Action.CREATED, ("no backup holds the authority as it is now",))


def newest_in(folder: Path, cluster: str) -> Path:
    paths = sorted(folder.glob(f"{_stem(cluster)}-*{_SUFFIX}"))
    if not paths:
        raise KeelsonError(f"{folder} holds no backup of {title(cluster)}. Check `pki_backup_dir` and `pki_cluster`.")
    return paths[-1]


def load(path: Path, cluster: str, passphrase: str) -> bytes:
    with explain_os_errors("read", path):
        content = path.read_bytes()
    try:
        header = json.loads(content)
        if header["format"] > _FORMAT:
            raise KeelsonError(f"A later release wrote {path}. Upgrade keelson.cluster.")
        if header["cluster"] != cluster:
            raise KeelsonError(f"{path} is a backup of {title(header['cluster'])}, not of {title(cluster)}.")
        data = b64decode(header.pop("data"))
        return _cipher(passphrase, b64decode(header["salt"])).decrypt(_NONCE, data, _associated_data(header))
    except InvalidTag:
        raise KeelsonError(
            f"{path} does not open: `pki_backup_passphrase` is wrong, or the file was altered."
        ) from None
    except (ValueError, LookupError, TypeError):
        raise KeelsonError(f"{path} is damaged, or is no backup. Name another in `pki_backup_file`.") from None


def _next_time(folder: Path, cluster: str) -> datetime:
    """Dates a backup after every earlier one, whatever clock dated those, since the last name counts as newest."""
    now = datetime.now(timezone.utc)
    with suppress(KeelsonError, ValueError):
        written = newest_in(folder, cluster).name.removesuffix(_SUFFIX).rpartition("-")[2]
        return max(now, datetime.strptime(written, _TIME).replace(tzinfo=timezone.utc) + timedelta(microseconds=1))
    return now


def _encrypt(payload: bytes, cluster: str, created: str, passphrase: str) -> bytes:
    salt = os.urandom(16)
    header = {"format": _FORMAT, "cluster": cluster, "created": created, "salt": b64encode(salt).decode()}
    data = _cipher(passphrase, salt).encrypt(_NONCE, payload, _associated_data(header))
    return json.dumps({**header, "data": b64encode(data).decode()}).encode() + b"\n"


def _associated_data(header: Mapping[str, object]) -> bytes:
    return json.dumps(header, sort_keys=True).encode()


def _stem(cluster: str) -> str:
    """Returns the start of a file's name, which is readable, and unique whatever the cluster's name holds."""
    plain = "".join(character for character in cluster if character.isascii() and character.isalnum())
    return f"{plain[:40] or 'pki'}-{hashlib.sha256(cluster.encode()).hexdigest()[:8]}"


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, 32, n=2**16, r=8, p=2).derive(passphrase.strip().encode()))
