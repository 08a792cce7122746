"""Runs pytest on another Python, from conda-forge, with other versions of our dependencies."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from .environment import CHECKOUT, DOWNLOADING, STATE
from .programs import install_programs

_TEST_TOOLS = ["ansible-runner", "jsonschema", "py-rattler", "pytest", "pytest-xdist", "time-machine"]
_LIBRARIES = f"--requirement={CHECKOUT / 'requirements.txt'}"

# Each has its Python, and the arguments of one installation after another.
ENVIRONMENTS = {
    # A PKI host may have no more than this Python and the first two libraries.
    "oldest-host": ("3.9", [["cryptography==38.*", "PyYAML", "pytest", "pytest-xdist", "time-machine"]]),
    "oldest": ("3.11", [["ansible-core==2.16.*", *_TEST_TOOLS], ["--resolution=lowest-direct", _LIBRARIES]]),
    "newest": ("3.14", [["ansible-core", _LIBRARIES, *_TEST_TOOLS]]),
}


def environment(name: str) -> Path:
    """Returns its `bin`."""
    version, installations = ENVIRONMENTS[name]
    python = install_programs([f"python {version}.*"], f"python-{version}") / "python"
    uv, venv = Path(sys.executable).with_name("uv"), STATE / name
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", f"--python={python}", venv], check=True)
    install = ["pip", "install", "--quiet", "--upgrade", "--compile-bytecode", f"--python={venv}/bin/python"]
    for arguments in installations:
        subprocess.run([uv, *install, *arguments], check=True, env=DOWNLOADING)
    subprocess.run([venv / "bin/python", CHECKOUT / "tools/link_collection.py"], check=True)
    return venv / "bin"


if __name__ == "__main__":
    folder = environment(sys.argv[1])
    report = "from importlib.metadata import version; print('ansible-core', version('ansible-core'))"
    subprocess.run([folder / "python", "-c", report], check=True)
    sys.exit(subprocess.run([folder / "pytest", *sys.argv[2:]], check=False).returncode)
