"""A real sshd on loopback, which lets the current user in with a key of its own."""

from __future__ import annotations

import getpass
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .processes import free_port, listens, server


@contextmanager
def sshd(folder: Path) -> Iterator[dict[str, object]]:
    """Yields the variables by which Ansible reaches it."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        raise RuntimeError("sshd is missing. Install the package openssh-server.")
    port, is_root = free_port(), os.getuid() == 0
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    if is_root:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, sshd will not start without it.
    settings = [
        f"ListenAddress=127.0.0.1:{port}",
        f"HostKey={folder}/host",
        f"AuthorizedKeysFile={folder}/user.pub",
        "StrictModes=no",
        "UsePAM=yes" if is_root else "UsePAM=no",
        "PidFile=none",
        "PasswordAuthentication=no",
        "Subsystem=sftp internal-sftp",
    ]
    command = [program, "-D", "-e", "-f", os.devnull, *(f"-o{setting}" for setting in settings)]
    sharing = "-oControlMaster=auto -oControlPersist=5"
    with server(command, folder / "log", lambda: listens(port)):
        yield {
            "ansible_host": "127.0.0.1",
            "ansible_port": port,
            "ansible_user": getpass.getuser(),
            "ansible_private_key_file": str(folder / "user"),
            "ansible_ssh_args": f"-F /dev/null -oUserKnownHostsFile={folder}/known {sharing}",
        }
