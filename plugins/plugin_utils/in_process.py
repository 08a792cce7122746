"""Runs a module's job in Ansible's own worker where it would run on that same Python anyway. Private.

Packing a module costs about a second in every playbook run.
"""

from __future__ import annotations

import json
import os
import sys
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action.normal import ActionModule as AsModule

from ..module_utils.module import Task, result_of


class InProcess(AsModule):
    module: ModuleType  # with OPTIONS and run

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        checked = ArgumentSpecValidator(self.module.OPTIONS).validate(self._task.args)
        if checked.error_messages or not self._would_run_here(task_vars):  # the module masks secrets in its refusals
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        params = json.loads(json.dumps(checked.validated_parameters))  # plain values, without Ansible's tags
        os.chdir(self._loader.get_basedir())  # where a local module starts; this worker ends with the task
        task = Task(params, dict(os.environ), self._task.check_mode)
        result, warnings = result_of(self.module.run, task, with_diff=self._task.diff)
        return {**result, "warnings": warnings} if warnings else result

    def _would_run_here(self, task_vars: Any) -> bool:
        host_vars = task_vars["ansible_delegated_vars"][self._task.delegate_to] if self._task.delegate_to else task_vars
        interpreter = self._templar.template(host_vars.get("ansible_python_interpreter"))
        is_plain = not (self._connection.become or self._task.async_val or any(self._task.environment or ()))
        is_local = self._connection.transport == "local" and interpreter == sys.executable
        return bool(is_plain and is_local and sys.platform == "linux")  # macOS kills a fork that looks up proxies
