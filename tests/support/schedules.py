"""Seeded schedules of two faults each, for the search for false success.

`make test` runs each pair of a job's faults once. `make faults` sets FAULT_SCHEDULES, of which each job takes a share.
"""

import os
import random
import time
from contextlib import contextmanager, nullcontext
from itertools import combinations, count

import pytest
import time_machine

CLOCK, SETTING, LINKS = "wrong clock", "bad setting", "links and umask"
STORE, CONTROLLER, UPGRADE = "changing store", "other controller", "kill and upgrade"


def schedules(faults, *, share):
    """Gives a test the arguments `faults`, which is a pair, and `chance`."""
    pairs = list(combinations(faults, 2))
    seeds = range(max(len(pairs), int(share * int(os.environ.get("FAULT_SCHEDULES", 0)))))
    rows = [(pairs[seed % len(pairs)], random.Random(seed)) for seed in seeds]
    return pytest.mark.parametrize(("faults", "chance"), rows, ids=map(str, seeds))


def at_requests(numbers, act):
    """Makes an intercept that acts just before the requests with these numbers."""
    requests = count()
    return lambda request: act() if next(requests) in numbers else None


def skew(chance):
    """From less than any check would mind to more than a certificate's life."""
    return chance.choice([-1, 1]) * chance.choice([30, 200, 280, 400, 3600, 86400 * 40, 86400 * 400])


def clock(offset):
    return time_machine.travel(time.time() + offset) if offset else nullcontext()


@contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


def move_behind_link(path, elsewhere):
    elsewhere.mkdir(exist_ok=True)
    path.symlink_to(path.rename(elsewhere / f"{len(list(elsewhere.iterdir()))}-{path.name}"))
