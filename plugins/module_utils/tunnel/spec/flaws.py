"""Defines what can be wrong with a hostname although every write for it would succeed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref
from ...core.text import listed
from .desired import TaskChoices

EXPOSED, UNSERVED = "allow_everyone", "allow_unserved"


@dataclass(frozen=True)
class Flaw:
    """A new hostname that has one is refused. For a published one the run does its work and then fails, so that a
    flaw never holds up a repair.
    """

    hostname: str
    consent_option: str
    cause_and_fix: str

    def is_accepted(self, policy: TaskChoices) -> bool:
        consent: Consent = getattr(policy, self.consent_option)
        return consent.covers(self.hostname)

    @property
    def failure(self) -> Outcome:
        return Outcome.failure(Ref("Hostname", "", self.hostname), self)

    def __str__(self) -> str:
        return f"{self.cause_and_fix}, or add {self.hostname} to `{self.consent_option}`."


def refuse(names: Iterable[str], consent: Consent, message: str) -> None:
    """Raises unless the consent covers all the names. The message has {} in the place for those that it lacks."""
    if refused := {name for name in names if not consent.covers(name)}:
        raise KeelsonError(message.replace("{}", listed(refused), 1))
