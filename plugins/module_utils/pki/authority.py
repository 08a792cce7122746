"""On the authority: the lease that admits one run at a time, and the record that moves a rotation on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone

from ..core.errors import KeelsonError
from ..core.files import explained, locked
from ..core.outcomes import Action, Outcome, Ref
from .folder import Folder
from .journal import Journal
from .keys import private_pem
from .messages import Authority, Lease, Place, Rotation, Stage
from .sign import signer_of, successor


def take_lease(place: Place, ours: Lease, dead: Lease | None) -> Lease:
    """Returns whoever holds it afterwards."""
    journal = Journal(place)
    with locked(Folder(place).root):
        if (holder := journal.lease()) and holder not in (ours, dead):
            return holder
        journal.write_lease(ours)
        return ours


def release_lease(place: Place, ours: Lease) -> None:
    journal = Journal(place)
    with locked(Folder(place).root):
        if journal.lease() == ours:
            journal.write_lease(None)


def stage_outcome(host: str, name: str, stage: Stage) -> Outcome:
    return Outcome(Ref("Rotation", host, name), Action.UPDATED, (f"enters its stage {stage.name.lower()}",))


def advance(authority: Authority, moves: Mapping[str, Stage]) -> list[Outcome]:
    folder, journal = Folder(authority.place), Journal(authority.place)
    now = datetime.now(timezone.utc).replace(microsecond=0)
    with locked(folder.root):
        rotations = journal.rotations()
        if rotations != authority.rotations:
            raise KeelsonError("A rotation has moved on since the plan was made. Run again.")
        for name, stage in moves.items():
            coming = journal.next_key(name).key
            if stage is Stage.DONE:
                with explained("remove", folder.root / coming):
                    (folder.root / coming).unlink(missing_ok=True)
                del rotations[name]
            elif name in rotations:
                rotations[name] = replace(rotations[name], stage=stage, since=int(now.timestamp()))
            else:
                old = signer_of(name, authority, now)
                new = successor(old, authority, now)
                folder.write(coming, private_pem(new.key))
                rotations[name] = Rotation(stage, old.public, new.public, int(now.timestamp()))
        journal.write_rotations(rotations)
    return [stage_outcome(authority.host, name, stage) for name, stage in moves.items()]
