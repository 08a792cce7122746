"""What a later run reissues, and why."""

import random
import time
from base64 import b64decode, b64encode
from codecs import BOM_UTF8

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509 import keys
from tests.support.pki_hosts import changes

DAY = 86400


def changed_files(fleet):
    """Runs, and returns the reasons and the files that really changed. A further run must find nothing."""
    before, planned = fleet.files(), fleet.run()
    assert changes(fleet.plan()) == {}
    return changes(planned), {name for name, content in fleet.files().items() if before.get(name) != content}


def travel(monkeypatch, days):
    now = time.time() + days * DAY
    monkeypatch.setattr(time, "time", lambda: now)


def test_a_rerun_does_nothing(built):
    assert changed_files(built) == ({}, set())


def test_planning_writes_nothing(fleet):
    assert set(changes(fleet.plan()).values()) == {"missing"}
    assert list(fleet.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("file", "damage", "reason"),
    [
        ("apiserver.crt", lambda path: path.unlink(), "missing"),
        ("apiserver.key", lambda path: path.unlink(), "its key is missing"),
        ("apiserver.crt", lambda path: path.write_text(""), "damaged: it is not a PEM certificate"),
        (
            "apiserver.crt",
            lambda path: path.write_text(path.read_text().replace("M", "N", 1)),
            "damaged: it is a corrupt certificate",
        ),
        (
            "apiserver.key",
            lambda path: path.write_text(path.read_text()[:100]),
            "damaged: its key is not a PEM private key",
        ),
        (
            "apiserver.key",
            lambda path: path.write_text(path.with_name("kubelet.key").read_text()),
            "damaged: it does not match its key",
        ),
    ],
)
def test_only_the_damaged_pair_is_replaced(built, file, damage, reason):
    damage(built.folder / "cp1/pki" / file)
    assert changed_files(built) == (
        {"cp1/pki/apiserver.crt": reason},
        {"cp1/pki/apiserver.crt", "cp1/pki/apiserver.key"},
    )


@pytest.mark.parametrize("file", ["pki/ca.crt", "pki/ca.key", "pki/sa.key", "pki/sa.pub", "admin.conf"])
def test_a_damaged_copy_or_kubeconfig_is_replaced(built, file):
    (built.folder / "cp2" / file).write_text("{[ garbage")
    reasons, files = changed_files(built)
    assert reasons.keys() == files == {f"cp2/{file}"}
    assert reasons[f"cp2/{file}"].startswith("damaged: it is not a ")


@pytest.mark.parametrize(
    ("overrides", "file", "reason"),
    [
        ({"api_sans": ["k8s.example.com"]}, "pki/apiserver.crt", "it lacks the SANs k8s.example.com"),
        (
            {"cluster_domain": "k8s", "drop_sans": ["*.cluster.local"]},
            "pki/apiserver.crt",
            "that the inventory lacks: kubernetes.default.svc.cluster.local",
        ),
        ({"node_name": "renamed"}, "kubelet.conf", "its subject is not CN=system:node:renamed, O=system:nodes"),
        ({"api_port": 8443}, "scheduler.conf", "its server is not https://192.0.2.11:8443"),
        ({"key_type": "ecdsa-p384"}, "admin.conf", "its key is ecdsa-p256, not ecdsa-p384"),
        ({"leaf_days": 90}, "admin.conf", "it lasts longer than 90 days"),
    ],
)
def test_a_changed_spec_is_followed(built, overrides, file, reason):
    built.hosts["cp2"].update(overrides)
    reasons, files = changed_files(built)
    assert reason in reasons[f"cp2/{file}"]
    assert f"cp2/{file}" in files
    assert all(name.startswith("cp2/") and "ca." not in name for name in files)


@pytest.mark.parametrize(("days", "reason"), [(243, None), (244, "past two thirds of its life"), (366, "expired on")])
def test_age(built, monkeypatch, days, reason):
    travel(monkeypatch, days)
    reasons = changes(built.plan())
    assert len(reasons) == (28 if reason else 0)
    assert all(reason in text for text in reasons.values())


def test_leaves_end_with_their_ca_and_are_not_then_reissued_in_vain(fleet, monkeypatch):
    fleet.hosts["vault"]["ca_days"] = 30
    fleet.run()
    travel(monkeypatch, 29)
    planned = fleet.plan()
    assert changes(planned) == {}
    assert planned.warnings[0].startswith("pki/ca.crt on vault expires on")


def test_an_exposed_key_is_closed_not_replaced(built):
    (built.folder / "cp1/pki/apiserver.key").chmod(0o644)
    assert changed_files(built) == ({"cp1/pki/apiserver.crt": "pki/apiserver.key is open to other users"}, set())


def test_files_saved_on_windows_are_not_reissued(built):
    original = built.files()
    for name, content in original.items():
        (built.folder / name).write_bytes(BOM_UTF8 + content.replace(b"\n", b"\r\n"))
    reasons, _files = changed_files(built)
    assert all(text.endswith("starts with a byte order mark") for text in reasons.values())
    assert {
        name: content.removeprefix(BOM_UTF8).replace(b"\r", b"") for name, content in built.files().items()
    } == original


def edit_yaml(path, edit):
    document = yaml.safe_load(path.read_text())
    edit(document)
    path.write_text(yaml.safe_dump(document))


def test_a_kubeconfig_whose_context_names_no_user_is_damaged(built):
    edit_yaml(built.folder / "cp2/admin.conf", lambda document: document["users"][0].update(name="Renamed"))
    assert changed_files(built)[0] == {"cp2/admin.conf": "damaged: it is not a kubeconfig with a client certificate"}


def test_credentials_that_the_kubelet_rotates_are_left_alone(built):
    rotated = {
        "client-certificate": "/var/lib/kubelet/pki/current.pem",
        "client-key": "/var/lib/kubelet/pki/current.pem",
    }
    edit_yaml(built.folder / "worker/kubelet.conf", lambda document: document["users"][0].update(user=rotated))
    assert changed_files(built) == ({}, set())


def test_a_kubeconfig_with_other_entries_is_never_overwritten(built):
    edit_yaml(built.folder / "cp2/admin.conf", lambda document: document["users"].append({"name": "x", "user": {}}))
    assert changes(built.plan()) == {}
    built.hosts["cp2"]["leaf_days"] = 10
    assert "also holds other clusters or users" in built.plan().refusals["cp2"]


def test_another_tools_certificates_are_replaced_only_on_request(built):
    (built.folder / "cp2/pki/keelson.json").unlink()
    built.hosts["cp2"]["service_cidr"] = "10.0.0.0/16"
    assert "Another tool made" in built.plan().refusals["cp2"]
    built.hosts["cp2"]["take_over"] = True
    assert changed_files(built)[0].keys() == {"cp2/pki/apiserver.crt", "cp2/pki/keelson.json"}


@pytest.mark.parametrize("key_type", ["rsa-2048", "ecdsa-p256"])
def test_any_flipped_bit_in_a_keys_numbers_is_noticed(key_type):
    rng = random.Random(4)
    head, *body, tail = keys.private_pem(keys.generate(key_type)).splitlines()
    der = b64decode(b"".join(body))
    for _ in range(40):
        damaged = bytearray(der)
        damaged[rng.randrange(8, 38) if key_type.startswith("ec") else rng.randrange(16, len(der))] ^= (
            1 << rng.randrange(8)
        )
        with pytest.raises(keys.DamagedError):
            keys.load_private(b"\n".join([head, b64encode(damaged), tail]))


def test_random_damage_below_the_authority_is_always_healed(built):
    rng = random.Random(5)
    names = sorted(name for name in built.files() if not name.startswith("vault/") and not name.endswith(".json"))
    for _ in range(15):
        victims = rng.sample(names, rng.randint(1, 4))
        for name in victims:
            path = built.folder / name
            path.unlink() if rng.random() < 0.5 else path.write_bytes(path.read_bytes()[: rng.randrange(100)])
        _reasons, files = changed_files(built)
        assert set(victims) <= files
        assert {name.rpartition(".")[0] for name in files} == {name.rpartition(".")[0] for name in victims}


@pytest.mark.parametrize(
    ("file", "kubeconfig"), [("pki/registry.key", False), ("pki/registry.crt", False), ("registry.conf", True)]
)
def test_a_new_extra_certificate_does_not_overwrite_someone_elses_file(built, file, kubeconfig):
    (built.folder / "worker" / file).write_text("theirs")
    built.hosts["worker"]["extra_certificates"] = [{"name": "registry", "kubeconfig": kubeconfig}]
    assert f"Another tool made {file}" in built.run().refusals["worker"]
    assert (built.folder / "worker" / file).read_text() == "theirs"


def test_a_bootstrap_says_what_must_restart(built):
    assert built.plan().warnings == ()
    (built.folder / "worker/kubelet.conf").unlink()
    assert built.plan().warnings == ("worker must restart kubelet. pki_renew does so. [pki-restart-due]",)
