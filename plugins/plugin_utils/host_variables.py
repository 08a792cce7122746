"""Reads a host's variables for our Python. Private.

Ansible's own errors are not passed on, since they quote the text that failed, and whatever a lookup has said.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.module_utils.common.yaml import yaml_load
from ansible.plugins.action import ActionBase

from ..module_utils.core.consent import Consent
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.text import listed, quoted
from ..module_utils.core.values import plain
from ..module_utils.fleet.roles import Role
from ..module_utils.fleet.variables import FOREIGN_VARIABLES, PLAYBOOK_VARIABLES, check_variables

_COLLECTION = Path(__file__).parents[2]
_COMMENT = re.compile(r"\{#.*#\}", re.DOTALL)
_EXPRESSION = re.compile(r"\{[{%]")
_NAME = re.compile(r"[A-Za-z_]\w*")
_OF_ANSIBLE = frozenset({"vars", "hostvars", "groups", "ansible_facts"})
_OMITTED = "__omit_place_holder__"  # Before 2.19, `omit` is a text that starts so.


class HostVariables(Mapping[str, Any]):
    """Evaluates a variable when it is first read. One that is `omit` counts as undefined."""

    def __init__(self, action: ActionBase, written: Mapping[str, Any]) -> None:
        self.written = written
        self._action = action
        self._templar = action._templar.copy_with_new_env(available_variables=dict(written))
        self._values: dict[str, Any] = {}

    @classmethod
    def of_host(cls, action: ActionBase, task_vars: Mapping[str, Any], host: str) -> HostVariables:
        if host == task_vars["inventory_hostname"]:
            return cls(action, task_vars)
        return cls(action, {**task_vars["hostvars"].raw_get(host), "hostvars": task_vars["hostvars"]})

    def __contains__(self, name: object) -> bool:
        written = self.written.get(str(name), _OMITTED)
        may_be_omitted = isinstance(written, str) and "omit" in written
        return name in self.written and not (may_be_omitted and _is_omitted(self._value_of(str(name))))

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self._value_of(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.written)

    def __len__(self) -> int:
        return len(self.written)

    def check(self, roles_in_use: Collection[Role], prefixes: tuple[str, ...] = ("",)) -> None:
        foreign = Consent.parse(FOREIGN_VARIABLES, self.get(FOREIGN_VARIABLES))
        check_variables(self.written, role_variables(), roles_in_use, foreign, prefixes=prefixes)
        self._check_project_is_read(prefixes)

    def _value_of(self, name: str) -> Any:
        if name not in self._values:
            written = self.written[name]
            try:
                if name == "kms_secrets" and self._loses_text(written):
                    raise AnsibleError("A Jinja comment would be cut out of it.")
                self._values[name] = self._evaluate(written)
            except AnsibleError as error:
                if name != "kms_secrets" or not isinstance(written, list):
                    raise KeelsonError(f"{name} {_why_unusable(error)}") from None
                self._values[name] = list(map(self._entry, written))
        return self._values[name]

    def _evaluate(self, written: object) -> Any:
        # In a mapping, every release of Ansible lets a value be omitted.
        evaluated = self._templar.template({"value": written})
        return _without_omitted(plain(evaluated.get("value", _OMITTED)))

    def _entry(self, written: Any) -> Any:
        """Finds the entry that is at fault. A value that a lookup does not give is missing, and so fails only that."""
        if not isinstance(written, Mapping):
            return self._field("kms_secrets", written)
        subject = f"The entry {quoted(written.get('name', written.get('path')))} of kms_secrets"
        entry = {}
        for field, value in written.items():
            if field == "sources" and isinstance(value, list):
                entry[field] = list(map(self._entry, value))
            elif field == "values":
                entry[field] = self._values_or_nothing(value)
            else:
                entry[field] = self._field(f"{subject}, in its {field},", value)
        return _without_omitted(entry)

    def _field(self, subject: str, written: object) -> Any:
        try:
            return self._evaluate(written)
        except AnsibleError as error:
            advice = " Tag a Go template with !unsafe, or move its entry to one of kms_files." * ("template" in subject)
            raise KeelsonError(f"{subject} {_why_unusable(error)}{advice}") from None

    def _values_or_nothing(self, written: object) -> Any:
        if isinstance(written, Mapping):
            return {name: self._values_or_nothing(value) for name, value in written.items()}
        try:
            return None if self._loses_text(written) else self._evaluate(written)
        except AnsibleError:
            return None

    def _loses_text(self, written: object, seen: frozenset[str] = frozenset()) -> bool:
        """Tells whether Ansible would take part of a password, here or in a variable that this names, for a comment."""
        if isinstance(written, (Mapping, list)):
            parts = written.values() if isinstance(written, Mapping) else written
            return any(self._loses_text(part, seen) for part in parts)
        if not isinstance(written, str) or "{" not in written:
            return False
        if _COMMENT.search(written) and not _EXPRESSION.search(written):
            return bool(self._evaluate(written) != written)
        names = {name for name in _NAME.findall(written) if name in self.written} - seen - _OF_ANSIBLE
        return any(self._loses_text(self.written[name], seen | names) for name in names)

    def _check_project_is_read(self, prefixes: tuple[str, ...]) -> None:
        """Ansible reads group_vars beside the inventory and beside our playbook, and not beside one that imports it."""
        loader, host = self._action._loader, self.written["inventory_hostname"]
        folders = {"group_vars": ["all", *self.written["group_names"]], "host_vars": [host]}
        for project in project_folders():
            for folder, names in folders.items():
                files = [file for name in names for file in loader.find_vars_files(str(project / folder), name)]
                for file in files:
                    defined = set(loader.load_from_file(file) or ()) & {*role_variables(), *PLAYBOOK_VARIABLES}
                    if unread := [name for name in defined if name.startswith(prefixes) and name not in self.written]:
                        raise KeelsonError(
                            f"{file} sets {listed(unread)}, but Ansible does not read it for an imported playbook. "
                            f"Keep the inventory's file and {folder} in one folder."
                        )


def project_folders() -> list[Path]:
    """Lists the folders of the user's own playbooks on the command line. It is empty if those are all ours."""
    playbooks = [Path(name).resolve() for name in context.CLIARGS.get("args") or ()]
    return [path.parent for path in playbooks if path.is_file() and not path.is_relative_to(_playbooks())]


@cache
def role_variables() -> frozenset[str]:
    names: set[str] = set()
    for file in _COLLECTION.glob("roles/*/meta/argument_specs.yml"):
        for entry_point in yaml_load(file.read_text())["argument_specs"].values():
            names.update(entry_point["options"])
    for file in _playbooks().glob("*.yml"):  # Some variables are a playbook's own.
        names.update(re.findall(r"\b(?:rehearsal|import|install)_\w+(?= \| default)", file.read_text()))
    return frozenset(names)


def _playbooks() -> Path:
    return (_COLLECTION / "playbooks").resolve()


def _why_unusable(error: AnsibleError) -> str:
    if undefined := re.search(r"'(\w{1,100})' is undefined", str(error)):
        return f"needs the variable {undefined[1]}, which is undefined. Define it, or give it a default."
    return "cannot be evaluated. Ansible's words are withheld, since they could quote a secret; `debug` shows them."


def _is_omitted(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_OMITTED)


def _without_omitted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_omitted(item) for key, item in value.items() if not _is_omitted(item)}
    if isinstance(value, list):
        return [_without_omitted(item) for item in value if not _is_omitted(item)]
    return value
