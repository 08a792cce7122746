"""Makes one host's calls from the controller: it completes each message, sends it, and notes the reply."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core import records
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.results import render
from ...core.text import printable
from ...core.values import as_boolean, as_list, plain
from ..authority import backup_file
from ..authority.backup import TRANSPORT_LABEL
from ..authority.lock import check_free
from ..config.components import commands_of
from ..config.variables import FOR_ONE_RUN, STORED
from ..model.calls import Call, Joining, Locking, Signed, SignerSetup, Signing, Step, Text, Turn
from ..model.facts import CaDependants, HostDependants, Inspection
from ..model.layout import APISERVER, HostGroup
from ..model.plans import SigningRequest
from ..model.stored import Lease, SignerEndpoint
from ..planning.clocks import clock_offset
from ..x509.key_transport import new_transport_key, public_part, seal, unseal
from .journal import Journal, Roster

Result = dict[str, Any]


@dataclass(frozen=True)
class Link:
    """What Ansible lends to a call."""

    send: Callable[[dict[str, Any]], Result]  # It runs the module `pki_step` on the host, with these options.
    say: Callable[[str], None]
    lease: Lease  # It names this run.
    is_dry: bool


class Carrier:
    def __init__(self, journal: Journal, host: str, variables: Mapping[str, Any], link: Link) -> None:
        self._journal = journal
        self._roster: Roster = journal.get("roster")
        self._record = journal.record_of(host)
        self._host = host
        self._variables = variables
        self._link = link

    def carry(self, round_number: int) -> Result:
        """Makes this host's call of a round, if it has one, and returns the task's result."""
        call, needs = self._journal.get("call", round_number, self._host) or (None, {})
        if call is None:
            return {"changed": False}
        try:
            self._check_finished(needs)
            result = self._make(call)
        except KeelsonError as error:
            result = {"failed": True, "changed": False, "msg": str(error)}
        self._note(result, round_number)
        # Ansible gives a host that has failed no further task.
        if self._record.holds_lock and (result.get("failed") or call.step is Step.FINISH):
            released = self._send(Step.UNLOCK, Locking(self._link.lease))
            if _has_failed(released) and not result.get("failed"):
                return released
        return {key: value for key, value in result.items() if key != "reply"}

    def _note(self, result: Result, round_number: int) -> None:
        if _has_failed(result):
            self._record.failure = plain(result.get("msg") or "It failed.")
        else:
            self._record.last_round = round_number
        self._record.outcomes += map(_outcome, plain(result.get("outcomes", [])))
        self._journal.put(self._record, "host", self._host)

    def _check_finished(self, needs: Mapping[str, int]) -> None:
        for host, round_number in needs.items():
            record = self._journal.record_of(host)
            if record.last_round < round_number or record.failure:
                cause = record.failure or "Mend that host, or leave it out with --limit."
                raise KeelsonError(f"Left as it was, since {host} did not finish: {cause}")

    def _make(self, call: Call) -> Result:
        for outcome in call.foretold:
            if outcome.action.is_change:
                self._link.say(printable(f"{outcome.ref.name}: {'; '.join(outcome.reasons)}"))
        with_controllers_share: dict[Step, Callable[[Any], Result]] = {
            Step.LOCK: lambda _: self._lock(),
            Step.INSPECT: lambda _: self._inspecting(Step.INSPECT, None),
            Step.ASK: self._ask,
            Step.SEARCH: self._search,
            Step.FORETELL: lambda _: render(Report(call.foretold), with_diff=False),
            Step.BACK_UP: lambda _: self._back_up(),
            Step.ENTER_STAGE: lambda entering: self._inspecting(Step.ENTER_STAGE, entering),
            Step.RESTORE: lambda _: self._restore(),
            Step.REQUEST: self._request,
            Step.SIGN: self._sign,
            Step.TURN: self._take_turn,
            Step.JOIN: lambda _: self._with_token(Step.JOIN, _joining(self._variables)),
            Step.PREPARE_SIGNER: lambda _: self._with_token(Step.PREPARE_SIGNER, _signer_setup(self._variables)),
            Step.FINISH: self._finish,
        }
        if call.step in with_controllers_share:
            return with_controllers_share[call.step](call.message)
        return self._send(call.step, call.message)

    def _send(self, step: Step, message: object, **more: object) -> Result:
        message = None if message is None else records.dump(message)
        options = {"step": step.name, "host": self._host, "settings": self._settings(), "content": message}
        return self._link.send({**options, **more})

    def _reply(self, step: Step, message: object, shape: type[records.Record]) -> records.Record:
        result = self._send(step, message)
        if _has_failed(result):
            raise KeelsonError(result["msg"])
        return records.load(shape, plain(result["reply"]))

    def _settings(self) -> dict[str, Any]:
        """Returns the variables that the host is told, with what follows from the rest of the inventory."""
        own = self._roster.members[self._host]
        groups = [member.groups for member in self._roster.members.values() if member.cluster == own.cluster]
        return {
            **{name: self._variables.get(name) for name in (*STORED, *FOR_ONE_RUN)},
            "groups": [group.value for group in own.groups],
            "control_planes": sum(HostGroup.CONTROL_PLANE in of_member for of_member in groups),
            "has_etcd": any(HostGroup.ETCD in of_member for of_member in groups),
        }

    def _lock(self) -> Result:
        """Only the controller can tell this run, and a dead one, from another that lives."""
        holder = self._reply(Step.LOCK, Locking(self._link.lease), Lease)
        if holder != self._link.lease:
            if not as_boolean(self._variables.get("break_lock")):
                check_free(holder, self._link.lease)
            # A third run may be faster at taking the lock from the dead one.
            check_free(self._reply(Step.LOCK, Locking(self._link.lease, dead=holder), Lease), self._link.lease)
        self._record.holds_lock = True
        return {"changed": False}

    def _inspecting(self, step: Step, message: object) -> Result:
        """Sends a step that ends with an inspection. So a host is inspected again just when it may have changed."""
        asked_at = time.time()
        # A turn has seen to its servers. Asking them again would delay the next, which an expired cluster needs.
        result = self._send(step, message, asks_servers=self._roster.job != "bootstrap" and step is not Step.TURN)
        if not _has_failed(result):
            self._record.inspection = records.load(Inspection, plain(result["reply"]))
            if step is Step.INSPECT:  # A longer step would tell less about the host's clock.
                self._record.clock_offset = clock_offset(self._record.inspection.now, asked_at, time.time())
                self._record.was_down = APISERVER in self._record.inspection.unhealthy_servers
            self._record.inspected_at = time.time()
            # A command can hold a secret, and the planner only asks which ones are empty.
            commands = {name: ["withheld"] if words else [] for name, words in commands_of(self._variables).items()}
            self._record.variables = {**self._settings(), "actions": commands}
        return result

    def _ask(self, question: object) -> Result:
        self._record.dependants = self._reply(Step.ASK, question, CaDependants)
        return {"changed": False}

    def _search(self, retiring: object) -> Result:
        self._record.searched = self._reply(Step.SEARCH, retiring, HostDependants)
        return {"changed": False}

    def _request(self, host_plan: object) -> Result:
        self._record.request = self._reply(Step.REQUEST, host_plan, SigningRequest)
        return {"changed": False}

    def _sign(self, signing: Signing) -> Result:
        requests = {}
        for host in signing.host_plans:
            record = self._record if host == self._host else self._journal.record_of(host)
            if record.request and not record.failure:
                requests[host] = record.request
        signed = self._reply(Step.SIGN, replace(signing, requests=requests), Signed)
        for host in requests:
            self._journal.put(signed.bundles.get(host) or signed.refusals[host], "signed", host)
        return {"changed": False}

    def _take_turn(self, turn: Turn) -> Result:
        signed = self._journal.get("signed", self._host) if turn.host_plan.has_work else None
        if isinstance(signed, str):
            raise KeelsonError(signed)
        send = self._inspecting if turn.restart_plan else self._send
        return send(Step.TURN, replace(turn, signed=signed))

    def _with_token(self, step: Step, message: object) -> Result:
        result = self._send(step, message, token=self._variables.get("join_token"))
        self._record.values = {
            key: plain(result[key]) for key in ("ca_pin", "files", "python", "records") if key in result
        }
        return result

    def _back_up(self) -> Result:
        """The keys travel sealed to a one-time key, so the passphrase stays on the controller."""
        folder, passphrase = self._backup_path("backup_dir"), self._passphrase()
        key = new_transport_key()
        payload = unseal(self._reply(Step.BACK_UP, Text(public_part(key)), Text).text, key, TRANSPORT_LABEL)
        if payload is None:
            raise KeelsonError("The authority's answer does not open. Run again.")
        outcome = backup_file.save(payload, folder, self._cluster(), passphrase, check_mode=self._link.is_dry)
        return render(Report((outcome,)), with_diff=False)

    def _restore(self) -> Result:
        if self._variables.get("backup_file"):
            file = self._backup_path("backup_file")
        else:
            file = backup_file.newest_in(self._backup_path("backup_dir"), self._cluster())
        payload = backup_file.load(file, self._cluster(), self._passphrase())
        if self._link.is_dry:  # To compare, the host would have to store a transport key.
            reason = "it opens; what the authority lacks of it is unknown before a real run"
            return render(Report((Outcome(Ref("Backup", "", str(file)), Action.UPDATED, (reason,)),)), with_diff=False)
        sealed = seal(payload, self._reply(Step.OFFER_KEY, None, Text).text, TRANSPORT_LABEL)
        return {**self._send(Step.RESTORE, Text(sealed)), "file": str(file)}

    def _cluster(self) -> str:
        return str(self._variables["cluster"] or "")

    def _backup_path(self, variable: str) -> Path:
        if not self._variables.get(variable):
            raise KeelsonError("`pki_backup_dir` is not set. Name a folder on the controller that outlives this run.")
        return Path(self._variables[variable]).expanduser().absolute()

    def _passphrase(self) -> str:
        if not self._variables.get("backup_passphrase"):
            raise KeelsonError("`pki_backup_passphrase` is not set. Set it, or KEELSON_BACKUP_PASSPHRASE.")
        return str(self._variables["backup_passphrase"])

    def _finish(self, refusal: str | None) -> Result:
        """Sums up all that the run did to this host."""
        result = render(Report(tuple(self._record.outcomes), values=self._record.values), with_diff=False)
        return {**result, "failed": True, "msg": refusal} if refusal else result


def _has_failed(result: Result) -> bool:
    return bool(result.get("failed") or result.get("unreachable"))


def _outcome(row: Mapping[str, Any]) -> Outcome:
    ref = Ref(row["kind"], row["namespace"], row["name"])
    return Outcome(ref, Action(row["action"]), tuple(row["reasons"]))


def _joining(variables: Mapping[str, Any]) -> Joining:
    label, profile = (str(variables.get(name) or "") for name in ("signer_label", "signer_profile"))
    return Joining(
        signer=SignerEndpoint(str(variables["signer_url"]), label, profile, int(variables["timeout"])),
        pins=tuple(map(str, as_list(variables.get("ca_pin")))),
        trusts_on_first_use=bool(as_boolean(variables["trust_on_first_use"])),
        renewer=str(variables["renewer"] or ""),
    )


def _signer_setup(variables: Mapping[str, Any]) -> SignerSetup:
    token_file = f"{variables['signer_dir']}/apitoken.secret"
    return SignerSetup(token_file, bool(as_boolean(variables["signer_generate_token"])))
