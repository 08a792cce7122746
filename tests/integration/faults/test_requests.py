"""One harness over every module that writes. A schedule spoils one request, or one write to disk, in one way.

`make test` runs a slice of each world's schedules, and `make faults` more: a 25th of FAULT_SCHEDULES.
"""

import errno
import os
import random
import shutil
import time
from itertools import count, product
from threading import Lock

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from tests.sandbox.cloudflare.envelope import failure
from tests.sandbox.environment import EXAMPLES
from tests.sandbox.faulty_http import LOSE_ANSWER, RESET
from tests.sandbox.vault import refusal
from tests.support.leaks import leaks
from tests.support.modules import run_module, run_module_apart
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, NODE, Fleet, age_leaves, changes, killed_at_rename
from tests.support.proxy import status
from tests.support.tunnels import tunnel_task
from tests.support.worlds import WORLDS

SCHEDULES = max(3, int(os.environ.get("FAULT_SCHEDULES", 0)) // 25)
FAULTS = (
    "429",
    "500",
    "500 from then on",
    "403",
    "409",
    "410",
    "reset",
    "lost answer",
    "delay",
    "kill",
    "kill after",
    "overlap",
)


class Saboteur:
    """Counts the requests to all of a world's servers, and spoils the one with the given number."""

    def __init__(self, world, number=None, fault=None):
        self.world, self.number, self.fault, self.process, self.other_run = world, number, fault, None, None
        self.requests, self._lock, self._doomed = 0, Lock(), None
        world.kubernetes.intercept = lambda request: self.http(request, world.kubernetes, status)
        world.cloudflare.intercept = lambda request: self.http(
            request, world.cloudflare, lambda code, **h: failure(code, 1000, **h)
        )
        world.vault_proxy.intercept = lambda request: self.http(request, world.vault_proxy, refusal)
        world.kms.intercept = self.zap

    def due(self, what):
        with self._lock:
            self.requests += 1
            if self.requests - 1 == self.number:
                self._doomed = what
                return self.fault
            return "500" if self.fault == "500 from then on" and what == self._doomed else None

    def http(self, request, server, refuse):
        fault = self.due((request.method, request.path))
        if fault and fault[0].isdigit():
            return refuse(int(fault[:3]), **({"Retry-After": 1} if fault == "429" else {}))
        if fault == "kill after":
            server.answer(request)
        self.disturb(fault)
        return {"reset": RESET, "kill": RESET, "kill after": RESET, "lost answer": LOSE_ANSWER}.get(fault)

    def zap(self, request):
        fault = self.due((request.opcode, request.path, request.name))
        if fault and fault[0].isdigit():
            return request.reply(3 if fault == "403" else 2, {"error": "refused"})
        if fault in ("lost answer", "kill after"):
            self.world.kms.handle(request)
        self.disturb(fault)
        if fault in ("reset", "lost answer", "kill", "kill after"):
            raise ConnectionError
        return None

    def disturb(self, fault):
        if fault == "delay":
            time.sleep(0.3)
        elif fault == "overlap":
            self.other_run = run_module_apart(self.world.module, **self.world.options)
        elif fault in ("kill", "kill after"):
            self.process.kill()


def clean_run(kind, variant, ns, vault):
    """Also shows that a dry run predicts the run exactly, and that a second one does nothing."""
    with kind(ns, vault, variant) as world:
        before, planned = world.facts(), world.run(check=True)
        assert world.facts() == before
        counter, result = Saboteur(world), world.run()
        requests, after = counter.requests, world.facts()
        assert (result["failed"], _deeds(result)) == (False, _deeds(planned))
        assert (after != before, world.run()["changed"], world.facts()) == (True, False, after)
    return before, after, requests


def _deeds(result):
    return sorted((row["kind"], row["name"], row["action"]) for row in result["outcomes"])


def spoiled_run(world, number, fault, before, after):
    saboteur = Saboteur(world, number, fault)
    if fault.startswith("kill"):
        result = run_module_apart(
            world.module, started=lambda process: setattr(saboteur, "process", process), **world.options
        )
    else:
        result = world.run()
    Saboteur(world)
    during = world.facts()
    for name in {*before, *during, *after}:
        allowed = [before.get(name), after.get(name), *[None] * (name in world.may_vanish)]
        assert during.get(name) in allowed, f"{name} is lost or half-written"
    tokens = {token: token.encode() for seen in world.vault_proxy.seen if (token := seen.headers.get("X-Vault-Token"))}
    assert not leaks([result, saboteur.other_run], {**world.secrets, **tokens})
    if result and result["failed"]:
        assert "Unexpected" not in result["msg"]
        assert fault[0].isdigit() or fault == "overlap", f"it should have survived: {result['msg']}"
        assert any(cause in result["msg"] for cause in (fault[:3], "KMS", "changing", "Run again", "permission")), (
            result["msg"]
        )
    elif result:
        assert during == after, "it reported success"
    if result and fault != "overlap" and during != before:
        assert result["changed"], "it hid a change"
    world.prepare()
    assert (world.facts(), world.run()["changed"]) == (after, False)


@pytest.mark.parametrize(("kind", "variant"), WORLDS, ids=lambda value: getattr(value, "__name__", value))
def test_a_spoiled_request(kind, variant, new_namespace, vault):
    before, after, requests = clean_run(kind, variant, new_namespace(), vault)
    schedules = list(product(range(requests), FAULTS))
    random.Random(variant).shuffle(schedules)
    broken = []
    for number, fault in schedules[:SCHEDULES]:
        with kind(new_namespace(), vault, variant) as world:
            try:
                spoiled_run(world, number, fault, before, after)
            except AssertionError as error:
                broken.append(f"{fault} at request {number}: {str(error)[:400]}")
    print(f"{len(schedules[:SCHEDULES])} of {len(schedules)} schedules")
    assert not broken, "\n".join(broken)


@pytest.fixture
def fill_disk(monkeypatch):
    """From the given flush on, which is where a full disk shows."""

    def fill(number):
        flushes = count()

        def fsync(descriptor):
            if number is not None and next(flushes) >= number:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


@pytest.mark.parametrize("fault", ["full disk", "kill"])
def test_a_spoiled_renewal(tmp_path, fill_disk, fault):
    fill_disk(None)
    fleet = Fleet(tmp_path / "hosts").add("cp", AUTHORITY, CONTROL_PLANE).add("worker", NODE)
    fleet.run()
    for host in fleet.hosts:
        age_leaves(fleet.folder / host, fleet.folder / "cp", days_ago=300, days_left=60)
    before = fleet.files()
    shutil.copytree(fleet.folder, tmp_path / "start")
    points = random.Random(fault).sample(
        range(70 if fault == "full disk" else 35), min(SCHEDULES, 70 if fault == "full disk" else 35)
    )
    for point in points:
        shutil.rmtree(fleet.folder)
        shutil.copytree(tmp_path / "start", fleet.folder)
        if fault == "kill":
            assert killed_at_rename(point, fleet.run)
        else:
            fill_disk(point)
            with pytest.raises((KeelsonError, AssertionError), match="No space left on device"):
                fleet.run()
            fill_disk(None)
        assert before.keys() <= fleet.files().keys()
        assert not [reason for reason in changes(fleet.plan()).values() if "damaged" in reason or "missing" in reason]
        fleet.run()
        assert (changes(fleet.plan()), fleet.files().keys()) == ({}, before.keys())
        assert b"kube-scheduler" in (fleet.folder / "cp/pki/keelson-pending.json").read_bytes()
    print(f"{len(points)} schedules")


@pytest.mark.parametrize("job", ["audit", "proof", "tunnel"])
def test_a_full_disk_leaves_a_file_as_it_was(tmp_path, fill_disk, cloudflare, zone, job):
    file = tmp_path / "file.json"
    audit = {"paths": [str(EXAMPLES / "manifests")], "packs": ["pss-baseline"], "reports": {"json": str(file)}}
    proof = {"contract": {}, "observation_file": str(file), "save_receipt": str(file), "fail_unverified": False}
    run = {
        "audit": lambda: run_module("manifest_audit", **audit),
        "proof": lambda: run_module("argocd_adoption_proof", **proof),
        "tunnel": tunnel_task(cloudflare, credentials_file=str(file), take_over=True),
    }[job]
    file.write_text("{}")
    fill_disk(0)
    assert "No space left on device" in run()["msg"]
    assert (file.read_text(), list(tmp_path.iterdir())) == ("{}", [file])
    fill_disk(None)
    assert (run()["failed"], file.read_text() != "{}") == (False, True)
