"""Installs the real programs, from conda-forge, with no conda."""

from __future__ import annotations

import asyncio
import fcntl
import sys

from .environment import STATE

PINS = ("kubernetes-server ==1.34.3", "kubernetes-client ==1.34.3", "etcd ==3.4.16")


def install_programs() -> None:
    STATE.mkdir(exist_ok=True)
    stamp = STATE / "programs.txt"
    with stamp.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # test workers start together
        if stamp.read_text() != str(PINS):
            print(f"Downloading {', '.join(PINS)} (once).", file=sys.stderr)
            asyncio.run(_install())
            stamp.write_text(str(PINS))


async def _install() -> None:
    import rattler

    cache = STATE / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        list(PINS),
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=STATE / "programs", cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    install_programs()
