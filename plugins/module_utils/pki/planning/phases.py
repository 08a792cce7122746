"""Lists the phases of each job. Each is planned from what the hosts hold when its time has come.

A run never remembers where an earlier one stopped. It starts at the first phase, and a phase whose work is already done
finds nothing to do. That is how a rotation resumes after a kill: the authority's record holds the stage, `rotation`
moves it only from the stage just before, and a roll-out brings each host to whatever that record says.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Optional

from ...core.errors import KeelsonError
from ..config.variables import RunOptions
from ..model.stored import Stage


class Work(Enum):
    """What a phase does. `schedule` has a function for each."""

    ISSUE = auto()  # Only this restarts nothing, and only this may create CAs.
    ROLL_OUT = auto()
    CATCH_UP = auto()
    CHECK = auto()
    ASK = auto()
    ENTER = auto()
    NOTE_SIGNED = auto()
    RESTART_PODS = auto()
    TIDY = auto()


@dataclass(frozen=True)
class Phase:
    name: str
    work: Work
    stage: Optional[Stage] = None  # The phase enters this stage of a rotation, or belongs to it.
    is_last: bool = False  # It says what the user should know of the cluster as the job leaves it.


BOOTSTRAP = Phase("bootstrap", Work.ISSUE, is_last=True)
RENEW = Phase("renew", Work.ROLL_OUT)
_RENEWAL = (Phase("renew", Work.ASK), RENEW, Phase("renew", Work.CHECK, is_last=True))
_BRING_IN = (
    Phase("trust", Work.ASK, Stage.TRUST),
    Phase("trust", Work.ENTER, Stage.TRUST),
    Phase("trust", Work.ROLL_OUT, Stage.TRUST),
    Phase("trust", Work.CHECK, Stage.TRUST),
    Phase("trusted", Work.ENTER, Stage.TRUSTED),
    # These two have work only where the old CA cannot vouch for the new one.
    Phase("trusted", Work.RESTART_PODS, Stage.TRUSTED),
    Phase("sign", Work.ASK, Stage.SIGN),
    Phase("sign", Work.ENTER, Stage.SIGN),
    Phase("sign", Work.ROLL_OUT, Stage.SIGN),
    Phase("sign", Work.CHECK, Stage.SIGN),
    Phase("signed", Work.NOTE_SIGNED, Stage.SIGN),
    Phase("signed", Work.RESTART_PODS, Stage.SIGN, is_last=True),
)
_DROP_OLD = (
    Phase("before the drop", Work.CATCH_UP, Stage.DROP),
    Phase("before the drop", Work.NOTE_SIGNED, Stage.DROP),
    Phase("before the drop", Work.RESTART_PODS, Stage.DROP),
    Phase("before the drop", Work.ASK, Stage.DROP),
    Phase("drop", Work.ENTER, Stage.DROP),
    Phase("drop", Work.ROLL_OUT, Stage.DROP),
    Phase("drop", Work.CHECK, Stage.DROP),
    Phase("done", Work.ENTER, Stage.DONE),
    Phase("done", Work.TIDY, Stage.DONE, is_last=True),
)


def phases_of(job: str, options: Collection[RunOptions]) -> list[Phase]:
    """Returns the phases of a job, given each host's options."""
    if job != "rotate":
        return [BOOTSTRAP] if job == "bootstrap" else list(_RENEWAL)
    if not all(of_host.trust_roots for of_host in options):
        raise KeelsonError("Name what to rotate in pki_rotate, as any of ca, etcd/ca, front-proxy-ca and sa.")
    drop_old = {of_host.drop_old for of_host in options}
    if len(drop_old) > 1:
        raise KeelsonError(
            "Some hosts set pki_drop_old and some do not. Give it with -e, and choose the clusters with --limit."
        )
    return list(_DROP_OLD if any(drop_old) else _BRING_IN)
