"""Holds what the collection's private actions share."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.core.errors import KeelsonError
from .failures import note_failure


class PrivateAction(ActionBase):
    """An action that our own roles and playbooks call. A `KeelsonError` fails its task with that message."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._task_vars = task_vars
        try:
            result = {"changed": False, **self.work(self._task.args)}
        except KeelsonError as error:
            result = {"failed": True, "changed": False, "msg": str(error)}
        if result.get("failed"):
            note_failure(task_vars["inventory_hostname"], str(result.get("msg")))
        return result

    @abstractmethod
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the task's result."""
