"""Runs pytest on another Python, from conda-forge, with other versions of our dependencies."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

from .environment import CHECKOUT, DOWNLOADING, STATE
from .programs import install_programs


def _unpinned() -> list[str]:
    names = re.findall(
        r"^(?:pytest\S*|ansible-runner|jsonschema|py-rattler|time-machine)$",
        (CHECKOUT / "requirements-dev.in").read_text(),
        re.M,
    )
    return ["ansible-core", f"--requirement={CHECKOUT / 'requirements.txt'}", *names]


ENVIRONMENTS = {
    # A PKI host may have no more than this Python and the first two libraries.
    "oldest": ("3.9", ["cryptography==38.*", "PyYAML", "pytest", "time-machine"]),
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


def oldest_libraries() -> Path:
    """Installs the oldest admitted libraries that reach clusters and stores, and returns their folder."""
    wanted = re.findall(
        r"^(?:urllib3|PySocks|hvac|python-dotenv)>=\S+", (CHECKOUT / "requirements.txt").read_text(), re.M
    )
    target, uv = STATE / "oldest-libraries", Path(sys.executable).with_name("uv")
    install = ["pip", "install", "--no-deps", "--resolution=lowest", f"--python={sys.executable}", f"--target={target}"]
    subprocess.run([uv, *install, *wanted], check=True, env=DOWNLOADING)
    return target


if __name__ == "__main__":
    if sys.argv[1] == "oldest-libraries":
        environ = {**os.environ, "PYTHONPATH": str(oldest_libraries())}
        sys.exit(subprocess.run([sys.executable, "-m", "pytest", *sys.argv[2:]], env=environ, check=False).returncode)
    folder = environment(sys.argv[1])
    report = "from importlib.metadata import version; print('ansible-core', version('ansible-core'))"
    subprocess.run([folder / "python", "-c", report], check=True)
    sys.exit(subprocess.run([folder / "pytest", *sys.argv[2:]], check=False).returncode)
