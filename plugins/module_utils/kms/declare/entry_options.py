"""Defines the fields of an entry, for the option `secrets` and for the files of `files` alike."""

from __future__ import annotations

from typing import Any

from ...zap.dialing import IDENTITY_OPTIONS
from ..stores.options import STORE_NAMES

Options = dict[str, dict[str, Any]]

_REWRITE: Options = {"pattern": {"type": "str", "required": True}, "replacement": {"type": "str", "required": True}}
_PATH: Options = {
    "store": {"type": "str", "choices": STORE_NAMES},
    # A lookup that finds nothing gives null, which must not pass for an entry that has no values.
    "values": {"type": "raw", "default": False, "no_log": True},
    "version": {"type": "int"},
    "keys": {"type": "list", "elements": "str", "no_log": False},
    "recursive": {"type": "bool", "default": False},
    "split_json": {"type": "list", "elements": "str"},
    "rename": {"type": "dict"},
    "rewrite": {"type": "list", "elements": "dict", "options": _REWRITE},
}
_SOURCE: Options = {
    **_PATH,
    "path": {"type": "str"},
    "env": {"type": "str"},
    "override": {"type": "bool", "default": False},
}
_REGISTRY: Options = {
    name: {"type": "str", "no_log": False}
    for name in ("server", "username", "server_key", "username_key", "password_key")
}
ENTRY_OPTIONS: Options = {
    **_PATH,
    "name": {"type": "str", "required": True},
    "namespace": {"type": "str"},
    "path": {"type": "str", "default": "/"},
    "env": {"type": "str", "default": "default"},
    "namespace_selector": {"type": "str"},
    "sources": {"type": "list", "elements": "dict", "options": _SOURCE},
    "registry": {"type": "dict", "options": _REGISTRY},
    "labels": {"type": "dict"},
    "annotations": {"type": "dict"},
    "type": {"type": "str", "default": "Opaque"},
    "kind": {"type": "str", "choices": ["Secret", "ConfigMap"], "default": "Secret"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "template": {"type": "dict"},
    "include_all": {"type": "bool", "default": False},
    "merge": {"type": "bool", "default": False},
    **IDENTITY_OPTIONS,
}
