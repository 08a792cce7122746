import os
import shutil
import subprocess

import pytest

from tests.sandbox.environment import STATE
from tests.support.fixtures import *  # noqa: F403


@pytest.fixture(params=["distribution", "1.6"])
def multirootca(request):
    """`make interop` builds the second."""
    return system_program("multirootca") if request.param == "distribution" else str(STATE / "go/multirootca")


@pytest.fixture
def system_python():
    subprocess.run(["/usr/bin/python3", "-c", "import cryptography, yaml"], check=True)
    return "/usr/bin/python3"


def system_program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"{name} is missing. See docs/development.md for the packages that `make interop` needs."
    return path
