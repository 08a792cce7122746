"""Serves the modules that `meta/runtime.yml` routes here, and spares a local run their packing."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.fleet.roles import ROLES, in_role_words
from ..plugin_utils.in_process import load_module, run_job


class ActionModule(ActionBase):
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        name = self._task.action.rpartition(".")[2]
        try:
            result = run_job(self, name, self._task.args, task_vars)
        finally:
            if not self._task.async_val:
                self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]
        role = ROLES.get(task_vars.get("ansible_role_name", "").removeprefix("keelson.cluster."))
        is_ours = role and task_vars.get("ansible_collection_name") == "keelson.cluster"
        return in_role_words(result, role, load_module(name).OPTIONS) if role and is_ours else result
