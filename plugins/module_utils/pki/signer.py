"""What the signer's role needs from the authority: the files that multirootca reads, and its token."""

from __future__ import annotations

import re
import secrets
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import locked, write_atomically
from ..core.outcomes import Action, Outcome, Ref, Report
from .certificates import load_certificates
from .folder import read_file
from .identities import SIGNER
from .messages import Form
from .settings import Settings

_OWNER_READS = 0o400


def prepare_signer(
    settings: Settings, token_file: Path, token: str | None, *, generate: bool, check_mode: bool
) -> Report:
    signing = [copy.file for copy in settings.copies if (copy.anchor, copy.form) == ("ca", Form.SIGNING)]
    if not signing:
        raise KeelsonError("The signer runs on the host in pki_authority, and needs `pki_signer_address`.")
    tls = settings.layout.pair(SIGNER)
    names = {
        "ca.pem": signing[0],
        "ca-key.pem": settings.stores["ca"].pair.key,
        "tls.pem": tls.public,
        "tls-key.pem": tls.key,
    }
    files = {name: Path(settings.root, file) for name, file in names.items()}
    if not check_mode and (missing := [path for path in files.values() if not path.exists()]):
        raise KeelsonError(
            f"{missing[0]} is missing. Run pki_bootstrap with `pki_signer_address` set, or put it there."
        )
    ca = read_file(files["ca.pem"])
    values = {
        "files": {**{name: str(path) for name, path in files.items()}, "token": str(token_file)},
        "ca_pin": f"sha256:{load_certificates(ca[0])[0].key_id}" if ca else "unknown before a real run",
    }
    return Report((_keep_token(token_file, token, generate=generate, check_mode=check_mode),), (), values)


def _keep_token(path: Path, given: str | None, *, generate: bool, check_mode: bool) -> Outcome:
    """Written with no newline, at which cfssl 1.2 stops. An empty file would be taken for a valid key."""
    ref, found = Ref("Token", "", str(path)), read_file(path)
    if given is None and found is None and not generate:
        raise KeelsonError(f"{path} is missing, and `pki_signer_generate_token` is off. Set `pki_join_token`.")
    stored = found[0].decode("utf-8-sig", "replace") if found else secrets.token_hex(16)
    token = (stored if given is None else given).lstrip("\ufeff").strip()
    if not re.fullmatch(r"(?:[0-9a-fA-F]{2}){16,}", token):
        raise KeelsonError(f"The token must be 32 or more hex digits. Correct `pki_join_token` or {path}.")
    if found and found[0] == token.encode() and not found[1].st_mode & 0o077:
        return Outcome(ref, Action.UNCHANGED)
    if not check_mode:
        with locked(path.parent):
            write_atomically(path, token.encode(), _OWNER_READS)
    return Outcome(ref, Action.UPDATED if found else Action.CREATED)
