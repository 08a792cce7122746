# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: kms
short_description: Read values from luxfi/kms, Vault or OpenBao
version_added: 0.1.0
description:
  - B(This is the one place in the collection that returns a secret.) Set C(no_log) on each task that uses the value.
  - It runs on the controller, and connects anew each time it is evaluated.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.kms
  - keelson.cluster.kms.identity
options:
  _terms:
    description: The names to read, which must all exist.
    type: list
    elements: str
    required: true
  path:
    description: The path in the store. For Vault it is what C(vault kv get) takes.
    type: str
    required: true
  env:
    description: The environment in luxfi/kms. Vault has none.
    type: str
    default: default
  version:
    description: The version to read from Vault's KV version 2. By default, the newest.
    type: int
    version_added: 0.2.0
  encoding:
    description: Use V(base64) for a value that is not UTF-8.
    type: str
    choices: [text, base64]
    default: text
"""

EXAMPLES = r"""
- name: Keep a password for later tasks
  ansible.builtin.set_fact:
    password: "{{ lookup('keelson.cluster.kms', 'PASSWORD', path='shop/database', env='prod', endpoint='127.0.0.1:9999') }}"
  no_log: true
"""  # noqa: E501

RETURN = r"""
_raw:
  description: The values, in the order of the names.
  type: list
  elements: str
"""

import base64
import os
from contextlib import closing
from dataclasses import replace
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..module_utils.core.errors import KeelsonError, or_raise
from ..module_utils.core.text import quoted
from ..module_utils.kms.stores.options import Stores
from ..module_utils.module import describe


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **options: Any) -> list[str]:
        self.set_options(direct={**options, "_terms": terms})  # type: ignore[no-untyped-call]
        params = self.get_options()  # type: ignore[no-untyped-call]
        if unknown := sorted(options.keys() - params.keys()):  # a misspelt `env` would read another environment
            raise AnsibleError(f"keelson.cluster.kms has no option {unknown[0]}.")
        try:
            return _read(params["_terms"], params)
        except Exception as error:
            message = describe(error)
        raise AnsibleError(message)  # outside the handler, so that Ansible prints no cause


def _read(names: list[str], params: dict[str, Any]) -> list[str]:
    scope = Stores.parse(params, os.environ).scope(params["path"], params["env"], params["version"])
    with closing(scope.store.connect()) as session:
        values = session.read(replace(scope, keys=tuple(names))).values
    return [
        _text(f"{quoted(name)} at {quoted(scope.label)}", or_raise(values[name]), params["encoding"]) for name in names
    ]


def _text(subject: str, value: bytes | None, encoding: str) -> str:
    if value is None:
        raise KeelsonError(f"The store has no {subject}.")
    try:
        return (base64.b64encode(value) if encoding == "base64" else value).decode()
    except UnicodeError:
        raise KeelsonError(f"The value of {subject} is not UTF-8. Set `encoding='base64'`.") from None
