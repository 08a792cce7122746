"""Connects our jobs to AnsibleModule. Everything in module_utils is private to this collection."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from .core.cleanup import cleaning_up_on_signals
from .core.errors import KeelsonError
from .core.outcomes import Answer, Report
from .core.paths import check_paths
from .core.results import as_text, render, warnings_of

_DISTRIBUTIONS = {
    "yaml": "PyYAML",
    "dotenv": "python-dotenv",
    "socks": "PySocks",
    "jsonschema_rs": "jsonschema-rs",
    "kubernetes_validate": "kubernetes-validate",
}


@dataclass(frozen=True)
class Task:
    """What a module is asked to do."""

    params: Mapping[str, Any]
    environ: Mapping[str, str]
    check_mode: bool


class _DiscreetModule(AnsibleModule):
    """Neither logs nor echoes its arguments. Any of them can hold a secret: a manifest, a proxy's URL, a slip."""

    def __init__(self, **specification: Any) -> None:
        super().__init__(supports_check_mode=True, **specification)  # type: ignore[no-untyped-call]

    def log(self, msg: str, log_args: object = None) -> None:
        super().log("Invoked" if msg.startswith("Invoked with") else msg)  # type: ignore[no-untyped-call]

    def exit_json(self, **result: Any) -> NoReturn:
        super().exit_json(**result, invocation={})

    def fail_json(self, msg: str, **result: Any) -> NoReturn:
        for secret in sorted(self.no_log_values, key=len, reverse=True):  # Ansible's refusals quote values
            msg = msg.replace(secret, "********")
        super().fail_json(msg, **result, invocation={})

    def _record_module_result(self, o: dict[str, Any]) -> None:
        """From 2.22, Ansible sends secret options back to be masked, so raw or cut output would show them."""
        o.pop("_ansible_new_secrets", None)
        super()._record_module_result(o)


def run_module(
    job: Callable[[Task], Report | Answer],
    options: Mapping[str, Any],
    *,
    libraries: Sequence[str] = (),
    masks: bool = True,
    **constraints: Any,
) -> NoReturn:
    """Runs a job as an Ansible module. This is the only exit, so nothing unvetted reaches the output.

    Turn `masks` off where secrets can be short: Ansible's mask over a "0" or a "prod" in the result gives it away.
    """
    module = _DiscreetModule(argument_spec=options, **constraints)
    if not masks:
        module.no_log_values.clear()
    task = Task(module.params, dict(os.environ), module.check_mode)
    result, warnings = result_of(job, task, with_diff=module._diff, options=options, libraries=libraries)
    for warning in warnings:
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def result_of(
    job: Callable[[Task], Report | Answer],
    task: Task,
    *,
    with_diff: bool,
    options: Mapping[str, Any] | None = None,
    libraries: Sequence[str] = (),
) -> tuple[dict[str, Any], list[str]]:
    """Returns the result and the warnings, whatever the job raises."""
    try:
        check_paths(task.params, options or {})
        for library in libraries:
            import_module(library)
        with cleaning_up_on_signals():
            report = job(task)
        return render(report, with_diff=with_diff), warnings_of(report)
    except Exception as error:
        warnings = error.warnings if isinstance(error, KeelsonError) else ()
        return {"failed": True, "changed": False, "msg": describe(error)}, warnings_of(Report(warnings=warnings))


def describe(error: Exception) -> str:
    """Words any exception for the user without quoting text that we did not write."""
    if isinstance(error, KeelsonError):
        return as_text(str(error), 40_000)
    if isinstance(error, ModuleNotFoundError) and error.name:
        library = error.name.partition(".")[0]
        return (
            f"The required Python library ({_DISTRIBUTIONS.get(library, library)}) is missing from {sys.executable}. "
            "Install the collection's requirements.txt there with pip, or set `ansible_python_interpreter`."
        )
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return (
        f"Unexpected {type(error).__name__} at {places}. Its text is withheld, since it could hold a secret. "
        "This is a bug in keelson.cluster: please report it."
    )
