"""Runs a command and weighs it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from tests.sandbox.programs import install_collections
from tests.sandbox.sandbox import Sandbox

ROUNDS = 3
_LAUNCHER = """
import os, sys, time
start = time.monotonic()
usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)[2]
print(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
"""


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: bytes = b""


def measure(command, **options):
    """The peak is that of its largest process. A small launcher stands between, or it would include our own size."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *command]
        subprocess.run(launch, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, check=True, **options)
        output.seek(0)
        return Cost(*map(float, figures.read().split()), output.read())


def interleaved(*runs, rounds=ROUNDS):
    """Each one's costs, round by round."""
    return list(zip(*([run() for run in runs] for _ in range(rounds)), strict=True))


def ratio(slower, faster, key="wall"):
    """The median of the rounds' ratios."""
    return round(median(getattr(a, key) / getattr(b, key) for a, b in zip(slower, faster, strict=True)), 2)


def show(title, **costs):
    print(title)
    for label, some in costs.items():
        wall, cpu, megabytes = (median(getattr(cost, key) for cost in some) for key in ("wall", "cpu", "megabytes"))
        print(f"  {label.replace('_', ' '):28} {wall:6.2f} s wall {cpu:6.2f} s CPU {megabytes:5.0f} MB", flush=True)


def require(condition, what):
    if not condition:
        raise SystemExit(f"The benchmark is void: {what}")


def playbook(*arguments, changed, **options):
    cost = measure(["ansible-playbook", *map(str, arguments)], **options)
    output = cost.output.decode()
    has_changed = bool(re.search(r"changed=[1-9]", output))
    require("failed=0" in output and not re.search("failed=[1-9]", output) and has_changed == changed, output[-3000:])
    return cost


def module(name, folder, /, **options):
    (folder / "arguments.json").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    path = f"ansible_collections.keelson.cluster.plugins.modules.{name}"
    return measure([sys.executable, "-m", path, folder / "arguments.json"])


def with_peers():
    """The environment of a peer's playbook: the same settings as ours, and its collections."""
    return {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(install_collections())}


@contextmanager
def cluster(folder):
    with Sandbox(folder) as sandbox:
        sandbox.playbook("pki_bootstrap")
        sandbox.start_control_plane()
        sandbox.playbook("prepare")
        yield sandbox
