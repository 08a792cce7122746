"""Moves an authority's keys between its host and a backup file on the controller."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Action, Outcome, Ref, Report
from ..module_utils.core.results import render
from ..module_utils.pki.authority import backup_file
from ..module_utils.pki.authority.backup import TRANSPORT_LABEL
from ..module_utils.pki.x509.key_transport import new_transport_key, public_part, seal, unseal
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        cluster = str(arguments["settings"]["cluster"] or "")
        step = self._restore if arguments["step"] == "restore" else self._save
        return step(cluster, arguments)

    def _save(self, cluster: str, arguments: dict[str, Any]) -> dict[str, Any]:
        folder, passphrase = _path(arguments.get("folder")), _passphrase(arguments)
        key = new_transport_key()
        sealed = self._transfer("export", receiver=public_part(key))["message"]
        payload = unseal(sealed, key, TRANSPORT_LABEL)
        if payload is None:
            raise KeelsonError("The authority's answer does not open. Run again.")
        outcome = backup_file.save(payload, folder, cluster, passphrase, check_mode=self._task.check_mode)
        return render(Report((outcome,)), with_diff=False)

    def _restore(self, cluster: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.get("file"):
            file = _path(arguments["file"])
        else:
            file = backup_file.newest_in(_path(arguments.get("folder")), cluster)
        payload = backup_file.load(file, cluster, _passphrase(arguments))
        if self._task.check_mode:  # To compare, the host would have to store a transport key.
            reason = "it opens; what the authority lacks of it is unknown before a real run"
            outcome = Outcome(Ref("Backup", "", str(file)), Action.UPDATED, (reason,))
            return render(Report((outcome,)), with_diff=False)
        sealed = seal(payload, self._transfer("offer")["message"], TRANSPORT_LABEL)
        return {**self._transfer("restore", sealed=sealed, host=arguments["host"]), "file": str(file)}

    def _transfer(self, step: str, **more: str) -> dict[str, Any]:
        return self.call_module("pki_keys_transfer", step=step, settings=self._task.args["settings"], **more)


def _path(given: str | None) -> Path:
    if not given:
        raise KeelsonError("`pki_backup_dir` is not set. Name a folder on the controller that outlives this run.")
    return Path(given).expanduser().absolute()


def _passphrase(arguments: dict[str, Any]) -> str:
    if not arguments.get("passphrase"):
        raise KeelsonError("`pki_backup_passphrase` is not set. Set it, or KEELSON_BACKUP_PASSPHRASE.")
    return str(arguments["passphrase"])
