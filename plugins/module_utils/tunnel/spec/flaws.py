"""Defines what can be wrong with a hostname although every write for it would succeed."""

from __future__ import annotations

from dataclasses import dataclass

from ...core.consent import Consent
from ...core.outcomes import Outcome, Ref
from .desired import TaskChoices

EXPOSED, UNSERVED, UNLISTED = "allow_everyone", "allow_unserved", "allow_removal"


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
