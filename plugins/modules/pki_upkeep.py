#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_upkeep
short_description: One step of a renewal, rotation or backup on one host (private)
version_added: 0.1.0
description:
  - These steps are apart from M(keelson.cluster.pki_step) so that a bootstrap need not pack them.
  - It is private to the role C(keelson.cluster.pki), and its options and results can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [lock, unlock, act, verify, census, advance, export, receive, restore, signer]
  settings:
    description: The host's variables.
    type: dict
  given:
    description: What the step works on.
    type: dict
    default: {}
  token:
    description: The signer's token.
    type: str
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
message:
  description: Public facts, or keys that are encrypted to their receiver.
  returned: success
  type: raw
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..module_utils.core import records
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.files import locked
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki import backup
from ..module_utils.pki.authority import advance, release_lease, take_lease
from ..module_utils.pki.census import take_census, take_pulse
from ..module_utils.pki.folder import Folder
from ..module_utils.pki.messages import Authority, Duty, Lease, Stage
from ..module_utils.pki.request import transport_key
from ..module_utils.pki.restarts import Restarts
from ..module_utils.pki.sealing import public_part, seal, unseal
from ..module_utils.pki.settings import Settings, parse_settings
from ..module_utils.pki.signer import prepare_signer


def _lock(settings: Settings, given: Any, task: Task) -> object:
    dead = records.load(Lease, given["dead"]) if given.get("dead") else None
    return records.dump(take_lease(settings.place, records.load(Lease, given["lease"]), dead))


def _census(settings: Settings, given: Any, task: Task) -> object:
    try:
        return records.dump(take_pulse(settings) if given["pulse"] else take_census(settings))
    except KeelsonError as error:  # another control plane may answer
        return Report(warnings=(str(error),))


def _receive(settings: Settings, given: Any, task: Task) -> object:
    folder = Folder(settings.place)
    with locked(folder.root):
        return public_part(transport_key(folder))


def _restore(settings: Settings, given: Any, task: Task) -> object:
    folder = Folder(settings.place)
    payload = unseal(given["sealed"], folder.staged_key(folder.transport) or b"", backup.LABEL)
    with locked(folder.root):
        folder.tidy(folder.transport)
    if payload is None:
        raise KeelsonError("Another run replaced this host's transport key. Run again.")
    return Report(tuple(backup.restore(settings, payload, given["host"], check_mode=False)))


def _signer(settings: Settings, given: Any, task: Task) -> object:
    file, token = Path(given["token_file"]), task.params["token"]
    return prepare_signer(settings, file, token, generate=given["generate"], check_mode=task.check_mode)


STEPS: dict[str, Callable[[Settings, Any, Task], object]] = {
    "lock": _lock,
    "unlock": lambda settings, given, task: release_lease(settings.place, records.load(Lease, given["lease"])),
    "act": lambda settings, given, task: Restarts(records.load(Duty, given["duty"])).run(),
    "verify": lambda settings, given, task: Restarts(records.load(Duty, given["duty"])).verify(strict=given["strict"]),
    "census": _census,
    "advance": lambda settings, given, task: Report(
        tuple(advance(records.load(Authority, given["authority"]), {k: Stage(v) for k, v in given["moves"].items()}))
    ),
    "export": lambda settings, given, task: seal(backup.gather(settings), given["receiver"], backup.LABEL),
    "receive": _receive,
    "restore": _restore,
    "signer": _signer,
}
_SAFE_IN_CHECK_MODE = ("verify", "census", "export", "signer")
OPTIONS = {
    "step": {"type": "str", "required": True, "choices": list(STEPS)},
    "settings": {"type": "dict"},
    "given": {"type": "dict", "default": {}},
    "token": {"type": "str", "no_log": True},
}


def run(task: Task) -> Report:
    step = task.params["step"]
    if task.check_mode and step not in _SAFE_IN_CHECK_MODE:
        raise KeelsonError(f"The step {step} cannot run in check mode, which ends at the plan.")
    answer = STEPS[step](parse_settings(task.params["settings"]), task.params["given"], task)
    return answer if isinstance(answer, Report) else Report(values={"message": answer})


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
