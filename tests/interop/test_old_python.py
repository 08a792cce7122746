import subprocess

from tests.sandbox.environment import CHECKOUT
from tests.sandbox.pythons import environment


def test_the_pkis_unit_tests_pass_on_python_3_9_with_cryptography_38():
    files = [
        path for path in CHECKOUT.glob("tests/unit/pki/test_*.py") if path.stem != "test_info"
    ]  # It needs Ansible.
    options = ["-q", "-n", "2", "--confcutdir=tests/unit", "-p", "no:cacheprovider"]
    command = [environment("oldest-host") / "pytest", *options, *files]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
