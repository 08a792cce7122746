"""The other end of `release.py`. Everything that it imports, `tests` too, is that of the release."""

import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import Path

from ansible.module_utils.testing import patch_module_args

try:
    from tests.support.pki_hosts import Fleet
    from tests.unit.pki.test_rotation import RENEW, PlanOptions, Stage, enter

    RENEWAL = PlanOptions(RENEW)
except ModuleNotFoundError:  # This is release 0.1.0.
    from tests.fleet import Fleet
    from tests.unit.test_pki_rotation import Purpose, Stage, enter

    RENEWAL = Purpose(True)

MODULES = "ansible_collections.keelson.cluster.plugins.modules"
PRELOADED = ("cloudflare", "kubernetes", f"{MODULES}.kms_secret_sync", f"{MODULES}.cloudflare_tunnel")


def module(name, options):
    with patch_module_args(options), suppress(SystemExit):
        import_module(f"{MODULES}.{name}").main()


def pki(folder, hosts, trust_roots, killed_at):
    """Renews, or with `trust_roots` rotates, until it dies in place of a rename."""
    renames, rename = count(), Path.replace
    Path.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(renames) == killed_at else rename(*paths)
    os.fsync = lambda descriptor: None
    fleet = Fleet(Path(folder))
    for name, groups in hosts.items():
        fleet.add(name, *groups)
    if not trust_roots:
        fleet.run(RENEWAL)
        return
    for stage in (Stage.TRUST, Stage.TRUSTED, Stage.SIGN):
        enter(fleet, stage, tuple(trust_roots))


def work(job, arguments):
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    try:
        {"module": module, "pki": pki}[job](**arguments)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


for name in PRELOADED:
    import_module(name)
for line in sys.stdin:
    if (child := os.fork()) == 0:
        work(*json.loads(line))
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
