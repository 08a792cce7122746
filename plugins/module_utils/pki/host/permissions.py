"""Checks and sets the owner and mode of a file."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.files import PRIVATE, PUBLIC, explain_os_errors
from ...core.text import quoted
from ..model.layout import is_private
from ..model.plans import Permissions

_AS_IT_IS = -1


def mode_for(file: str, permissions: Permissions) -> int:
    return permissions.mode or (PRIVATE if is_private(file) or file.endswith(".pub") else PUBLIC)


def wrong_permissions(file: str, status: os.stat_result, permissions: Permissions) -> str:
    if permissions.mode and stat.S_IMODE(status.st_mode) != permissions.mode:
        return f"does not have the mode {permissions.mode:04o}"
    if not permissions.mode and is_private(file) and status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return "is open to other users"
    wanted = zip(ids_of(permissions), (status.st_uid, status.st_gid))
    return (
        "" if all(number in (_AS_IT_IS, found) for number, found in wanted) else f"is not owned by {permissions.owner}"
    )


def correct_permissions(path: Path, permissions: Permissions) -> None:
    with explain_os_errors("protect", path):
        if wrong_permissions(path.name, path.stat(), permissions):
            os.chown(path, *ids_of(permissions))
            path.chmod(mode_for(path.name, permissions))


def ids_of(permissions: Permissions) -> tuple[int, int]:
    """Returns the numbers of the user and the group, as `os.chown` takes them."""
    user, _colon, group = permissions.owner.partition(":")
    try:
        return _id_of(user, pwd.getpwnam), _id_of(group, grp.getgrnam)
    except KeyError:
        if permissions.if_known:
            return _AS_IT_IS, _AS_IT_IS
        owner = quoted(permissions.owner)
        raise KeelsonError(f"The host has no owner {owner}. Create that user and group first.") from None


def _id_of(name: str, look_up: Callable[[str], Sequence[Any]]) -> int:
    if not name:
        return _AS_IT_IS
    if name.isdecimal():
        return int(name)
    _name, _password, number, *_rest = look_up(name)
    return int(number)
