"""Refuses to keep keys or evidence on the disk of an AWX job's pod, which is deleted when the job ends."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..core.errors import KeelsonError

DEFAULT_VOLUME = "/var/lib/keelson"


def check_durable(files: Iterable[str | None], volume: str | None) -> None:
    """Refuses files outside the volume. The image has no such folder, so it exists only where one is mounted."""
    home = Path(volume or DEFAULT_VOLUME).resolve()
    strays = [Path(file).resolve() for file in files if file]
    if home.is_dir():
        strays = [path for path in strays if not path.is_relative_to(home)]
    if strays:
        raise KeelsonError(
            f"{', '.join(map(str, strays))} would die with this job's pod. "
            f"Mount a volume at keelson_volume ({home}), and keep files below it."
        )


def check_remote(authority: str, connection: str) -> None:
    """Refuses a PKI authority that is the controller itself."""
    if connection in ("local", "ansible.builtin.local"):
        raise KeelsonError(
            f"The authority {authority} is this job's own pod, whose disk dies with it. Make it a real host."
        )
