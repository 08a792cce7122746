"""Runs pytest on another Python, from conda-forge, with other versions of our dependencies."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

from .environment import CHECKOUT, DOWNLOADING, STATE
from .programs import install_programs


def _unpinned() -> list[str]:
    names = re.findall(
        r"^(?:pytest\S*|ansible-runner|jsonschema|py-rattler)$", (CHECKOUT / "requirements-dev.in").read_text(), re.M
    )
    return ["ansible-core", f"--requirement={CHECKOUT / 'requirements.txt'}", *names]


ENVIRONMENTS = {
    "oldest": ("3.9", ["cryptography==38.*", "PyYAML", "pytest"]),  # what a PKI host may have
    "newest": ("3.14", _unpinned()),
}


def environment(name: str) -> Path:
    """Returns its `bin`."""
    version, requirements = ENVIRONMENTS[name]
    python = install_programs([f"python {version}.*"], f"python-{version}") / "python"
    uv, venv = Path(sys.executable).with_name("uv"), STATE / name
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", f"--python={python}", venv], check=True)
    install = ["pip", "install", "--quiet", "--upgrade", "--compile-bytecode", f"--python={venv}/bin/python"]
    subprocess.run([uv, *install, *requirements], check=True, env=DOWNLOADING)
    subprocess.run([venv / "bin/python", CHECKOUT / "tools/link_collection.py"], check=True)
    return venv / "bin"


if __name__ == "__main__":
    folder = environment(sys.argv[1])
    report = "from importlib.metadata import version; print('ansible-core', version('ansible-core'))"
    subprocess.run([folder / "python", "-c", report], check=True)
    sys.exit(subprocess.run([folder / "pytest", *sys.argv[2:]], check=False).returncode)
