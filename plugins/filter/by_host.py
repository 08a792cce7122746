# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: by_host
short_description: Pick variables of several hosts (private)
version_added: 0.2.0
description:
  - Lets a task hand other hosts' variables to an action as a plain argument.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
positional: hostvars, names
options:
  _input:
    description: The hosts.
    type: list
    elements: str
    required: true
  hostvars:
    description: Ansible's C(hostvars).
    type: raw
    required: true
  names:
    description: The variables to pick. A mapping gives them other keys.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Show each host's address
  ansible.builtin.debug:
    msg: "{{ groups.all | keelson.cluster.by_host(hostvars, {'address': 'pki_address'}) }}"
"""

RETURN = r"""
_value:
  description: The picked variables of each host. An undefined one is left out.
  type: dict
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from jinja2 import Undefined, UndefinedError


def by_host(hosts: Iterable[str], hostvars: Any, names: Mapping[str, str] | list[str]) -> dict[str, dict[str, object]]:
    keys = names if isinstance(names, Mapping) else {name: name for name in names}
    return {host: _pick(hostvars[host], keys) for host in hosts}


def _pick(variables: Mapping[str, object], names: Mapping[str, str]) -> dict[str, object]:
    picked = {}
    for key, name in names.items():
        # A variable can refer to facts, which a host outside this run does not have.
        with suppress(KeyError, UndefinedError):
            value = variables[name]
            if not isinstance(value, Undefined):
                picked[key] = value
    return picked


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"by_host": by_host}
