"""Runs Ansible's own linters on a built and installed copy, since they see through the checkout's links."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
NAME = "ansible_collections/keelson/cluster"
# These sanity tests download environments of their own, or are for other languages.
ONLINE = [
    "ansible-doc",
    "changelog",
    "import",
    "pep8",
    "pylint",
    "runtime-metadata",
    "validate-modules",
    "yamllint",
    "pslint",
    "shellcheck",
]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": scratch, "PYTHONPATH": scratch}
        environment.update(ANSIBLE_COLLECTIONS_SCAN_SYS_PATH="false", ANSIBLE_HOME=scratch)

        def run(folder: Path, *command: object) -> None:
            done = subprocess.run(
                list(map(str, command)), cwd=folder, env=environment, input="", capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")

        run(CHECKOUT, "ansible-galaxy", "collection", "build", "--output-path", scratch)
        (tarball,) = Path(scratch).glob("*.tar.gz")
        run(CHECKOUT, "ansible-galaxy", "collection", "install", "--offline", tarball, "-p", scratch)
        installed = Path(scratch, NAME)
        (installed / "galaxy.yml").write_bytes((CHECKOUT / "galaxy.yml").read_bytes())
        (installed / ".ansible-lint").write_bytes((CHECKOUT / ".ansible-lint").read_bytes())
        validate = files("ansible_test") / "_util/controller/sanity/validate-modules/validate.py"
        version = tarball.name.removesuffix(".tar.gz").rpartition("-")[2]
        modules = [path.relative_to(installed) for path in installed.glob("plugins/modules/*.py")]
        run(
            installed,
            sys.executable,
            validate,
            "--arg-spec",
            "--collection",
            NAME,
            "--collection-version",
            version,
            *modules,
        )
        run(
            installed,
            "antsibull-docs",
            "lint-collection-docs",
            "--plugin-docs",
            "--validate-collection-refs",
            "self",
            ".",
        )
        run(installed, "ansible-lint", "--offline")
        (installed / "tests").mkdir()
        (installed / "tests/config.yml").write_bytes((CHECKOUT / "tests/config.yml").read_bytes())
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        run(
            installed,
            "ansible-test",
            "sanity",
            "--local",
            "--python",
            python,
            *(f"--skip-test={name}" for name in ONLINE),
        )
    print("The build, ansible-test sanity, validate-modules, antsibull-docs and ansible-lint pass.")


if __name__ == "__main__":
    main()
