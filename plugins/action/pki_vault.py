"""The steps that need both the controller and a cluster's authority: its lock, its backup and its restore."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.core import records
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Action, Outcome, Ref, Report
from ..module_utils.core.results import render
from ..module_utils.module import describe
from ..module_utils.pki import backup
from ..module_utils.pki.leases import check_free, our_lease
from ..module_utils.pki.messages import Lease
from ..module_utils.pki.sealing import new_transport_key, public_part, seal, unseal


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables, self._arguments = task_vars, self._task.args
        self._cluster = str(self._arguments["settings"]["cluster"] or "")
        steps = {"lock": self._lock, "unlock": self._unlock, "backup": self._backup, "restore": self._restore}
        try:
            return steps[self._arguments["step"]]()
        except KeelsonError as error:
            return {"failed": True, "changed": False, "msg": describe(error)}

    def _lock(self) -> dict[str, Any]:
        ours = records.dump(our_lease())
        holder = self._remote("lock", lease=ours)["message"]
        if holder != ours and not self._arguments.get("break_lock"):
            check_free(records.load(Lease, holder))
        if holder != ours:
            check_free(records.load(Lease, self._remote("lock", lease=ours, dead=holder)["message"]))
        return {"changed": False}

    def _unlock(self) -> dict[str, Any]:
        self._remote("unlock", lease=records.dump(our_lease()))
        return {"changed": False}

    def _backup(self) -> dict[str, Any]:
        folder, passphrase, key = self._path("folder"), self._passphrase(), new_transport_key()
        payload = unseal(self._remote("export", receiver=public_part(key))["message"], key, backup.LABEL)
        if payload is None:
            raise KeelsonError("The authority's answer does not open. Run again.")
        outcome = backup.save(payload, folder, self._cluster, passphrase, check_mode=self._task.check_mode)
        return render(Report((outcome,)), with_diff=False)

    def _restore(self) -> dict[str, Any]:
        file = (
            self._path("file") if self._arguments.get("file") else backup.newest_in(self._path("folder"), self._cluster)
        )
        payload, host = backup.load(file, self._cluster, self._passphrase()), self._variables["inventory_hostname"]
        if self._task.check_mode:  # to compare, the host would have to store a transport key
            reason = "it opens; what the authority lacks of it is unknown before a real run"
            return render(Report((Outcome(Ref("Backup", "", str(file)), Action.UPDATED, (reason,)),)), with_diff=False)
        sealed = seal(payload, self._remote("receive")["message"], backup.LABEL)
        return {**self._remote("restore", sealed=sealed, host=host), "file": str(file)}

    def _remote(self, step: str, **given: object) -> dict[str, Any]:
        arguments = {"step": step, "settings": self._arguments["settings"], "given": given}
        result: dict[str, Any] = self._execute_module(
            "keelson.cluster.pki_upkeep", arguments, task_vars=self._variables
        )
        if result.get("failed"):
            raise KeelsonError(result["msg"])
        return result

    def _path(self, name: str) -> Path:
        if not self._arguments.get(name):
            raise KeelsonError("`pki_backup_dir` is not set. Name a folder on the controller that outlives this run.")
        return Path(self._arguments[name]).expanduser().absolute()

    def _passphrase(self) -> str:
        if not self._arguments.get("passphrase"):
            raise KeelsonError("`pki_backup_passphrase` is not set. Set it, or KEELSON_BACKUP_PASSPHRASE.")
        return str(self._arguments["passphrase"])
