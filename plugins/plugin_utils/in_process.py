"""Runs a module's job in Ansible's own worker where it would run on that same Python anyway. Private.

Packing a module costs about a second in every playbook run, and a packed one cannot show its progress.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.core.progress import shown_by
from ..module_utils.core.values import plain
from ..module_utils.module import Task, result_of


def load_module(name: str) -> ModuleType:
    return import_module(f"..modules.{name}", __package__)


def run_job(action: ActionBase, name: str, arguments: Mapping[str, Any], task_vars: Any) -> dict[str, Any]:
    """Runs one of our modules, here if it can be and otherwise on the task's host."""
    return run_here(action, load_module(name), arguments, task_vars) or action._execute_module(
        f"keelson.cluster.{name}", dict(arguments), task_vars=task_vars, wrap_async=bool(action._task.async_val)
    )


def run_here(
    action: ActionBase, module: ModuleType, arguments: Mapping[str, Any], task_vars: Any
) -> dict[str, Any] | None:
    """Returns the result of the module's `run` under its `OPTIONS`, or None if it must be sent to its host."""
    if not _is_local(action, task_vars):
        return None
    checked = ArgumentSpecValidator(module.OPTIONS, **getattr(module, "CONSTRAINTS", {})).validate(arguments)
    if checked.error_messages:  # The module masks secrets in its refusals.
        return None
    task = Task(plain(checked.validated_parameters), dict(os.environ), action._task.check_mode)
    host = task_vars["inventory_hostname"]
    # A local module starts in the playbook's folder too.
    with _inside(action._loader.get_basedir()), shown_by(lambda text: Display().display(f"{host}: {text}")):
        result, warnings = result_of(module.run, task, with_diff=action._task.diff, options=module.OPTIONS)
    return {**result, "warnings": warnings} if warnings else result


@contextmanager
def _inside(folder: str) -> Iterator[None]:
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def _is_local(action: ActionBase, task_vars: Any) -> bool:
    task, connection = action._task, action._connection
    host_vars = task_vars["ansible_delegated_vars"][task.delegate_to] if task.delegate_to else task_vars
    interpreter = action._templar.template(host_vars.get("ansible_python_interpreter"))
    is_plain = not (connection.become or task.async_val or any(task.environment or ()))
    is_local = connection.transport == "local" and interpreter == sys.executable
    return bool(is_plain and is_local and sys.platform == "linux")  # macOS kills a fork that looks up proxies.
