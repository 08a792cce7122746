"""Makes the checkout importable, and visible to Ansible, in the running Python's environment."""

from __future__ import annotations

import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def main() -> None:
    target = Path(sysconfig.get_path("purelib"), "ansible_collections", "keelson", "cluster")
    target.mkdir(parents=True, exist_ok=True)
    for name in ("galaxy.yml", "meta", "plugins", "roles", "playbooks"):
        (target / name).unlink(missing_ok=True)
        (target / name).symlink_to(CHECKOUT / name)


if __name__ == "__main__":
    main()
