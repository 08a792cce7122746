"""Runs Python in network, mount and PID namespaces of its own, where it can boot hosts, and then removes everything.

The hosts are descendants of that one process, so the kernel ends them and their networks with it, however it ends.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.nodes import cgroups
from tests.nodes.rootfs import build_rootfs
from tests.nodes.sync_image import install_libraries
from tests.sandbox.environment import STATE


def main() -> None:
    if os.getuid() != 0:
        sys.exit("Real nodes need root, to make their namespaces and cgroups.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cgroups.require_version_1()
    build_rootfs()
    install_libraries()
    namespaces = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
    # A shell is the first process, since it reaps the orphans of ssh and Ansible.
    command = [*namespaces, "sh", "-c", '"$@"; exit', "sh", sys.executable, *sys.argv[1:]]
    with tempfile.TemporaryDirectory(prefix="nodes-", dir=STATE) as folder, cgroups.scope(Path(folder).name):
        sys.exit(subprocess.run(command, env={**os.environ, "NODES_FOLDER": folder}).returncode)


if __name__ == "__main__":
    main()
