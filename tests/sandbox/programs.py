"""Installs the real programs, from conda-forge, with no conda."""

from __future__ import annotations

import asyncio
import fcntl
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .environment import DOWNLOADING, STATE

PINS = (
    "kubernetes-server ==1.34.3",
    "kubernetes-client ==1.34.3",
    "etcd ==3.4.16",
    "kustomize ==5.8.1",
    "kubernetes-helm ==4.2.0",
    "vault ==2.0.1",
)


def install_programs(pins: Sequence[str] = PINS, name: str = "programs") -> Path:
    """Returns the folder that holds them."""
    STATE.mkdir(exist_ok=True)
    stamp = STATE / f"{name}.txt"
    with stamp.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # test workers start together
        if stamp.read_text() != str(pins):
            print(f"Downloading {', '.join(pins)} (once).", file=sys.stderr)
            asyncio.run(_install(pins, STATE / name))
            stamp.write_text(str(pins))
    return STATE / name / "bin"


def install_collections() -> Path:
    """kubernetes.core, community.crypto and awx.awx, from the `ansible` package. Returns their collections path."""
    target = STATE / "collections"
    if not target.exists():
        pip = [str(Path(sys.executable).with_name("uv")), "pip", "install", "--quiet", f"--python={sys.executable}"]
        subprocess.run([*pip, "--no-deps", f"--target={target}.new", "ansible==12.3.0"], check=True, env=DOWNLOADING)
        target.with_suffix(".new").rename(target)
    return target


async def _install(pins: Sequence[str], prefix: Path) -> None:
    import rattler

    cache = STATE / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        list(pins),
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    install_programs()
