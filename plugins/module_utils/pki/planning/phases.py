"""Lists the phases of a renewal and of a rotation. The role loops over them, and inspects and plans anew for each.

A run never remembers where an earlier one stopped. It starts at the first phase, and a phase whose work is already done
finds nothing to do. That is how a rotation resumes after a kill: the authority's record holds the stage, `rotation`
moves it only from the stage just before, and a roll-out brings each host to whatever that record says.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from typing import Optional

from ...core.errors import KeelsonError
from ..model.layout import SERVER_GROUPS, HostGroup
from ..model.stored import Stage


class Question(str, Enum):
    """What the running cluster is asked before a stage."""

    HEALTH = "health"
    DEPENDANTS = "dependants"
    HEARTBEATS = "heartbeats"  # This asks for the dependants too, and waits for each Node to renew its Lease.

    @property
    def asked_groups(self) -> list[str]:
        groups = SERVER_GROUPS if self is Question.HEALTH else {HostGroup.CONTROL_PLANE}
        return sorted(group.value for group in groups)


@dataclass(frozen=True)
class Phase:
    """One round of inspecting, planning and acting. It either enters a stage, or changes the hosts' files."""

    name: str
    enters: Optional[Stage] = None
    question: Optional[Question] = None
    restarts: bool = True  # Only a bootstrap restarts nothing, and only a bootstrap may create CAs.
    servers_must_run: bool = False  # Otherwise a server that does not listen at all is only a warning.
    restarts_pods: bool = False  # Such a phase changes no file.

    def for_role(self) -> dict[str, object]:
        """Returns what the role's tasks read as `pki_phase`."""
        return {
            "name": self.name,
            "enters_stage": self.enters is not None,
            "is_thorough": self.enters is not None,
            "question": self.question.value if self.question else None,
            "asked_groups": self.question.asked_groups if self.question else [],
        }


BOOTSTRAP = Phase("bootstrap", restarts=False)
RENEW = Phase("renew")
BRING_IN = (
    Phase("enter trust", enters=Stage.TRUST, question=Question.HEALTH),
    Phase("roll out trust", servers_must_run=True),
    Phase("enter trusted", enters=Stage.TRUSTED),
    Phase("restart pods", restarts_pods=True, servers_must_run=True),
    Phase("enter sign", enters=Stage.SIGN, question=Question.DEPENDANTS),
    Phase("roll out sign", servers_must_run=True),
)
DROP_OLD = (
    Phase("enter drop", enters=Stage.DROP, question=Question.HEARTBEATS),
    Phase("roll out drop", servers_must_run=True),
    Phase("enter done", enters=Stage.DONE),
)
PHASES = {phase.name: phase for phase in (BOOTSTRAP, RENEW, *BRING_IN, *DROP_OLD)}
STAGES = [phase.enters for phase in PHASES.values() if phase.enters]


def rotation_phases(drop_old: Collection[bool]) -> tuple[Phase, ...]:
    """Returns the phases of this run, given each host's `pki_drop_old`."""
    if len(set(drop_old)) > 1:
        raise KeelsonError(
            "Some hosts set pki_drop_old and some do not. Give it with -e, and choose the clusters with --limit."
        )
    return DROP_OLD if any(drop_old) else BRING_IN


def follows(stage: Stage, earlier: Stage) -> bool:
    """Returns whether `stage` comes directly after `earlier`."""
    return STAGES.index(stage) == STAGES.index(earlier) + 1
