"""Runs a module as Ansible would, and returns its result."""

import io
import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from importlib import import_module
from unittest import mock

from ansible.module_utils import basic
from ansible.module_utils.basic import AnsibleModule

MODULES = "ansible_collections.keelson.cluster.plugins.modules"
# A child's own figure: what the kernel reports to a parent includes the parent's size at the fork.
_REPORT_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def patch_module_args(arguments):
    """Does what `ansible.module_utils.testing` does, which ansible-core 2.16 lacks."""
    encoded = json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode()
    return mock.patch.multiple(basic, create=True, _ANSIBLE_ARGS=encoded, _ANSIBLE_PROFILE="legacy")


def run_module(module, /, *, check=False, **params):
    """In this process, which is fast. Diff mode is always on."""
    output, warnings = io.StringIO(), []
    with (
        patch_module_args(_arguments(params, check)),
        mock.patch.object(AnsibleModule, "warn", warnings.append),
        redirect_stdout(output),
        suppress(SystemExit),
    ):
        import_module(f"{MODULES}.{module}").main()
    return {"failed": False, **json.loads(output.getvalue()), "warnings": warnings}


def run_module_apart(module, /, *, check=False, started=lambda process: None, **params):
    """In a process of its own, for runs that overlap or are weighed. Adds `peak_megabytes`, `seconds` and `stderr`.

    None if `started`, which gets the process, has it killed.
    """
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump({"ANSIBLE_MODULE_ARGS": _arguments(params, check)}, file)
        file.flush()
        command = [sys.executable, "-c", _REPORT_PEAK, f"{MODULES}.{module}", file.name]
        start = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            started(process)
            stdout, stderr = process.communicate(timeout=600)
    if process.returncode == -signal.SIGKILL:
        return None
    stderr, _, peak = stderr.rstrip().rpartition("\n")
    costs = {"peak_megabytes": int(peak) / 1024, "seconds": time.monotonic() - start, "stderr": stderr}
    return {"failed": False, **json.loads(stdout), **costs}


def actions(result, kind=None):
    return {row["name"]: row["action"] for row in result["outcomes"] if kind in (None, row["kind"])}


def reasons(result, name):
    return " ".join(reason for row in result["outcomes"] if row["name"] == name for reason in row["reasons"])


def _arguments(params, check):
    return {**params, "_ansible_check_mode": check, "_ansible_diff": True}
