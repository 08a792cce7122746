"""Defines a schedule, which is rounds of calls, and the messages that those calls carry to their hosts."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Optional

from ...core.outcomes import Action, Outcome, Ref
from .layout import Pair
from .plans import Authority, HostPlan, SignedBundle, SigningRequest
from .restarts import RestartPlan
from .stored import Lease, SignerEndpoint, Stage


class Step(str, Enum):
    """What a call does. Within a phase, rounds follow in this order."""

    LOCK = "take the lock"
    INSPECT = "inspect each host"
    ASK = "ask the cluster"
    SEARCH = "search the hosts for what needs the old keys"
    FORETELL = "say what would change"
    BACK_UP = "back up the authority"
    ENTER_STAGE = "record the stage"
    BACK_UP_STAGE = "back up the new stage"
    RESTORE = "restore the authority"
    REQUEST = "make keys and requests"
    SIGN = "sign on the authority"
    SERVER_TURN = "change server"
    TURN = "change the hosts"
    CHECK = "check the servers"
    PROVE = "offer the old CAs' credentials"
    RENEW_TOKENS = "renew the pods' tokens"
    RESTART_PROXY = "restart kube-proxy, batch"
    CLUSTER = "update and check the cluster"
    PROVE_DELEGATING = "offer them to the servers that learn their CAs from the cluster"
    TIDY = "delete the old CAs' probes"
    JOIN = "get certificates from the signer"
    PREPARE_SIGNER = "find the CA, and keep the token"
    FINISH = "finish"
    # The controller sends these as parts of the steps above.
    OFFER_KEY = "offer a transport key"
    UNLOCK = "release the lock"


@dataclass(frozen=True)
class Call:
    """One step on one host. It is made only if that host and its authority have finished all their earlier calls."""

    step: Step
    message: object = None
    after: tuple[str, ...] = ()  # These hosts must have finished theirs too.
    foretold: tuple[Outcome, ...] = ()  # The user is shown these changes first. A dry run ends with that.


Round = dict[str, Call]  # Its hosts are called side by side.
Schedule = dict[tuple[Step, int], Round]  # A step can take several rounds, which are numbered from 1.


def in_order(schedule: Schedule) -> list[tuple[str, Round]]:
    """Returns the rounds that have calls, each with its title."""
    steps = list(Step)
    rounds = []
    for step, number in sorted(schedule, key=lambda slot: (steps.index(slot[0]), slot[1])):
        if calls := schedule[step, number]:
            rounds.append((f"{step.value} {number}" if number else step.value, calls))
    return rounds


@dataclass(frozen=True)
class Locking:
    ours: Lease
    dead: Optional[Lease] = None  # The lock may be taken from this run.


@dataclass(frozen=True)
class Retiring:
    """The trust roots that are to be dropped, each as a certificate or a public key, and their successors."""

    old: dict[str, str]
    new: dict[str, str]


@dataclass(frozen=True)
class Question:
    """The cluster is always asked which aggregated API servers work."""

    of_pods: bool = False
    retiring: Optional[Retiring] = None


@dataclass(frozen=True)
class Offer:
    """A credential of a dropped CA, and a server that must refuse it."""

    trust_root: str
    probe: Pair
    component: str


@dataclass(frozen=True)
class Offers:
    offers: tuple[Offer, ...]


@dataclass(frozen=True)
class Files:
    files: tuple[str, ...]


@dataclass(frozen=True)
class Nothing:
    """The message of a step that needs only the host's variables."""


@dataclass(frozen=True)
class Entering:
    authority: Authority
    stages: dict[str, Stage]
    signed: tuple[str, ...] = ()  # Every host now signs with the new keys of these.
    api_services: tuple[str, ...] = ()

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        reasons = {name: f"enters its stage {stage.label}" for name, stage in self.stages.items()}
        reasons |= dict.fromkeys(self.signed, "every host signs with the new key")
        refs = {name: Ref("Rotation", self.authority.host, name) for name in reasons}
        return tuple(Outcome(refs[name], Action.UPDATED, (reason,)) for name, reason in reasons.items())


@dataclass(frozen=True)
class Signing:
    """What all hosts of a cluster ask of their authority."""

    host_plans: dict[str, HostPlan]
    requests: dict[str, SigningRequest] = field(default_factory=dict)


@dataclass(frozen=True)
class Signed:
    bundles: dict[str, SignedBundle]
    refusals: dict[str, str]


@dataclass(frozen=True)
class Turn:
    """A host's new files and its restarts. A bootstrap has no restarts."""

    host_plan: HostPlan
    restart_plan: Optional[RestartPlan]
    signed: Optional[SignedBundle] = None


@dataclass(frozen=True)
class Text:
    """A public transport key, something that is sealed to one, or the id of a key."""

    text: str


@dataclass(frozen=True)
class Joining:
    signer: SignerEndpoint
    pins: tuple[str, ...] = ()
    trusts_on_first_use: bool = False
    renewer: str = ""  # The program that renews is installed here.


@dataclass(frozen=True)
class SignerSetup:
    token_file: str
    generates_token: bool
