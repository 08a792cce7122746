"""Finds the files that multirootca reads on the authority, and keeps its token."""

from __future__ import annotations

import secrets
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import locked, write_atomically
from ...core.outcomes import Action, Outcome, Ref, Report
from ..config.settings import Settings
from ..host.folder import read_file
from ..model.layout import SIGNER
from ..model.plans import FileKind
from ..x509.certificates import load_certificates
from .token import bare_token, is_token

_OWNER_READS = 0o400


def prepare_signer(
    settings: Settings, token_file: Path, token: str | None, *, generate: bool, check_mode: bool
) -> Report:
    files = _signer_files(settings)
    missing = [path for path in files.values() if not path.exists()]
    if missing and not check_mode:
        raise KeelsonError(
            f"{missing[0]} is missing. Run pki_bootstrap with `pki_signer_address` set, or put it there."
        )
    ca = read_file(files["ca.pem"])
    values = {
        "files": {**{name: str(path) for name, path in files.items()}, "token": str(token_file)},
        "ca_pin": f"sha256:{load_certificates(ca[0])[0].key_id}" if ca else "unknown before a real run",
    }
    outcome = _keep_token(token_file, token, generate=generate, check_mode=check_mode)
    return Report((outcome,), values=values)


def _signer_files(settings: Settings) -> dict[str, Path]:
    ca = settings.layout.server_ca
    signing = [copy.file for copy in settings.copies if copy.trust_root == ca and copy.kind is FileKind.SIGNING]
    if not signing:
        raise KeelsonError("The signer runs on the host in pki_authority, and needs `pki_signer_address`.")
    tls = settings.layout.pair(SIGNER)
    return {
        "ca.pem": Path(settings.root, signing[0]),
        "ca-key.pem": Path(settings.root, settings.authority_files[ca].pair.key),
        "tls.pem": Path(settings.root, tls.public),
        "tls-key.pem": Path(settings.root, tls.key),
    }


def _keep_token(path: Path, given: str | None, *, generate: bool, check_mode: bool) -> Outcome:
    """Writes the token with no newline, at which cfssl 1.2 stops."""
    ref, found = Ref("Token", "", str(path)), read_file(path)
    token = _choose_token(path, given, found[0] if found else None, generate=generate)
    if found and found[0] == token and not found[1].st_mode & 0o077:
        return Outcome(ref, Action.UNCHANGED)
    if not check_mode:
        with locked(path.parent):
            write_atomically(path, token, _OWNER_READS)
    return Outcome(ref, Action.UPDATED if found else Action.CREATED)


def _choose_token(path: Path, given: str | None, stored: bytes | None, *, generate: bool) -> bytes:
    if given is not None:
        token = bare_token(given)
    elif stored is not None:
        token = bare_token(stored.decode(errors="replace"))
    elif generate:
        token = secrets.token_hex(16)
    else:
        raise KeelsonError(f"{path} is missing, and `pki_signer_generate_token` is off. Set `pki_join_token`.")
    if not is_token(token):  # cfssl would take even an empty file for a valid key.
        raise KeelsonError(f"The token must be 32 or more hex digits. Correct `pki_join_token` or {path}.")
    return token.encode()
