"""Builds the collection's tarball into dist/, with the repository's address that Ansible Galaxy demands."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).resolve().parents[1]


def repository() -> str:
    """Returns the address from the variable or the git remote, as https and without any login."""
    remote = subprocess.run(["git", "remote", "get-url", "origin"], cwd=CHECKOUT, capture_output=True, text=True)
    address = os.environ.get("REPOSITORY") or remote.stdout.strip()
    found = re.fullmatch(
        r"(?:(?:https?|ssh|git)://(?:[^/]*@)?|[^/@]+@)([-.\w]+)(:\d+(?=/))?[:/](\S+?)(?:\.git)?/?", address
    )
    if not found:
        sys.exit("The remote `origin` has no public address. Give one, as in `make dist REPOSITORY=https://...`.")
    port = found[2] if found[2] and address.startswith("http") else ""
    return f"https://{found[1]}{port}/{found[3]}"


def main() -> None:
    metadata = {**yaml.safe_load((CHECKOUT / "galaxy.yml").read_text()), "repository": repository()}
    output = Path(os.environ.get("DIST") or CHECKOUT / "dist").absolute()
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "collection")
        shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build", "dist", "tests", "__pycache__"))
        (copy / "galaxy.yml").write_text(yaml.safe_dump(metadata))
        command = ["ansible-galaxy", "collection", "build", "--force", f"--output-path={output}", str(copy)]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    main()
