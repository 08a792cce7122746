"""The owner and mode of a file."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import PRIVATE, PUBLIC, explained
from ..core.outcomes import quoted
from .identities import is_private
from .messages import Access

_AS_IT_IS = -1


def mode_for(file: str, access: Access) -> int:
    return access.mode or (PRIVATE if is_private(file) or file.endswith(".pub") else PUBLIC)


def wrong_access(file: str, status: os.stat_result, access: Access) -> str:
    if access.mode and stat.S_IMODE(status.st_mode) != access.mode:
        return f"does not have the mode {access.mode:04o}"
    if not access.mode and is_private(file) and status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return "is open to other users"
    wanted = zip(ids_of(access), (status.st_uid, status.st_gid))
    return "" if all(number in (_AS_IT_IS, found) for number, found in wanted) else f"is not owned by {access.owner}"


def put_right(path: Path, access: Access) -> None:
    with explained("protect", path):
        if wrong_access(path.name, path.stat(), access):
            os.chown(path, *ids_of(access))
            path.chmod(mode_for(path.name, access))


def ids_of(access: Access) -> tuple[int, int]:
    user, _colon, group = access.owner.partition(":")
    try:
        return (
            int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid if user else _AS_IT_IS,
            int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid if group else _AS_IT_IS,
        )
    except KeyError:
        if access.if_known:
            return _AS_IT_IS, _AS_IT_IS
        raise KeelsonError(f"The host has no owner {quoted(access.owner)}. Create that user and group first.") from None
