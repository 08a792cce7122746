"""Records on the authority that a rotation enters its next stage.

The record is written last, in one rename. A kill before that leaves the rotation at its earlier stage, and the next
run makes the same move again.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors, locked
from ...core.outcomes import Outcome
from ..host.folder import Folder
from ..host.state_files import StateFiles
from ..model.calls import Entering
from ..model.plans import Authority
from ..model.stored import Rotation, Stage, next_key
from ..x509.certificates import load_certificate
from ..x509.issuing import cross_sign
from ..x509.keys import private_pem
from .sign import load_signing_key, successor


def enter_stages(entering: Entering) -> list[Outcome]:
    authority = entering.authority
    state_files = StateFiles(authority.folder_spec)
    now = datetime.now(timezone.utc).replace(microsecond=0)
    with locked(Path(authority.folder_spec.root)):
        rotations = state_files.rotations()
        if rotations != authority.rotations:
            raise KeelsonError("A rotation has moved on since the plan was made. Run again.")
        state_files.renew_lease()
        for name, stage in entering.stages.items():
            if stage is Stage.DONE:
                _remove_next_key(name, authority)
                del rotations[name]
                continue
            rotation = _move(name, stage, authority, now) if name in rotations else _begin(name, stage, authority, now)
            rotations[name] = replace(rotation, api_services=entering.api_services)
        for name in entering.signed:
            rotations[name] = replace(rotations[name], signed_at=int(now.timestamp()))
        state_files.write_rotations(rotations)
    return list(entering.outcomes)


def _move(name: str, stage: Stage, authority: Authority, now: datetime) -> Rotation:
    """Moves a rotation on. The old key's last act, just before the new one takes its place, is to vouch for that."""
    rotation = replace(authority.rotations[name], stage=stage, since=int(now.timestamp()))
    old = load_signing_key(name, authority, now) if stage is Stage.SIGN else None
    if old and old.certificate and old.certificate.may_certify_a_ca and now < old.certificate.not_after:
        return replace(rotation, cross=cross_sign(load_certificate(rotation.new), old.certificate, old.key, now).pem)
    return rotation


def _begin(name: str, stage: Stage, authority: Authority, now: datetime) -> Rotation:
    """Makes the new key. One that a killed run left behind is overwritten, since no host has heard of it."""
    old = load_signing_key(name, authority, now)
    new = successor(old, authority, now)
    file = next_key(authority.folder_spec.prefix, name).key
    Folder(authority.folder_spec).write(file, private_pem(new.key))
    return Rotation(stage, old.public, new.public, int(now.timestamp()))


def _remove_next_key(name: str, authority: Authority) -> None:
    """Removes the spare copy of the new key, which has been at the trust root's usual place since it began to sign."""
    path = Path(authority.folder_spec.root, next_key(authority.folder_spec.prefix, name).key)
    with explain_os_errors("remove", path):
        path.unlink(missing_ok=True)
