"""What release 0.1.0 stored still opens, and what it offered to playbooks is still there."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.cfssl.renewer import install_renewer
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.state_files import StateFiles
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.plans import FolderSpec
from ansible_collections.keelson.cluster.plugins.module_utils.prepare.crds import plan_crd
from ansible_collections.keelson.cluster.plugins.modules.cluster_prepare import DEFINITIONS
from tests.sandbox.cloudflare.tunnels import Tunnel
from tests.sandbox.environment import CHECKOUT
from tests.support.modules import actions, run_module
from tests.support.objects import Namespace
from tests.support.playbooks import run_playbook
from tests.support.public_surface import public_surface
from tests.support.tunnels import SECRET, tunnel_task

GOLDEN = CHECKOUT / "tests/golden/0.1.0"
SERVERS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]


def golden(name):
    return json.loads((GOLDEN / name).read_text())


def test_every_public_name_type_default_and_choice_is_still_there():
    released, current = set((GOLDEN / "public-surface.txt").read_text().splitlines()), set(public_surface(CHECKOUT))
    assert released - current == set()
    newly_required = {line.removesuffix(" required=true") for line in current - released if "required=true" in line}
    assert {line for line in newly_required if line.rpartition(" ")[0] in released or line in released} == set()


@pytest.fixture
def inventory(tmp_path):
    for name in ("pki", "backups"):
        shutil.copytree(GOLDEN / name, tmp_path / name)
    for path in tmp_path.rglob("*"):  # Git keeps neither modes nor times.
        path.chmod(0o700 if path.is_dir() else 0o600)
        os.utime(path, (0, 0))
    variables = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "pki_root": f"{tmp_path}/pki/{{{{ inventory_hostname }}}}",
        "pki_cluster": "prod",
        "pki_address": "192.0.2.10",
        "pki_api_endpoint": "https://api.example.com:6443",
        "pki_key_type": "ecdsa-p256",
        "pki_leaf_days": 36000,
        "pki_ca_days": 36500,
        "pki_ports": dict.fromkeys(SERVERS, 0),
        "pki_actions": {name: ["touch", f"{tmp_path}/restarted-{name}"] for name in SERVERS},
        "pki_backup_dir": str(tmp_path / "backups"),
        "pki_backup_passphrase": "the passphrase of the golden backup",
        "pki_rotate": ["etcd/ca", "sa"],
    }
    groups = {"pki_authority": "ca1", "kube_control_plane": "cp1", "etcd": "cp1", "kube_node": "worker1"}
    return {"all": {"vars": variables}, **{group: {"hosts": {host: {}}} for group, host in groups.items()}}


def test_a_pki_is_restored_from_its_backup_and_its_rotation_is_carried_on(inventory, tmp_path):
    authority, stored = tmp_path / "pki/ca1/pki", GOLDEN / "pki/ca1/pki"
    shutil.rmtree(authority)
    assert run_playbook("pki_restore", inventory).failures == {}
    for file in ("ca.key", "keelson-next-sa.key", "keelson-rotation.json"):
        assert (authority / file).read_bytes() == (stored / file).read_bytes()
    shutil.copy(stored / "keelson-issued.jsonl", authority)

    assert run_playbook("pki_rotate", inventory).failures == {}
    assert (tmp_path / "restarted-etcd").exists()
    assert run_module("pki_info", path=str(authority.parent))["rotations"] == {"etcd/ca": "sign", "sa": "sign"}
    assert (tmp_path / "pki/cp1/pki/sa.key").read_bytes() == (stored / "keelson-next-sa.key").read_bytes()
    assert (tmp_path / "pki/cp1/admin.conf").read_bytes() == (GOLDEN / "pki/cp1/admin.conf").read_bytes()
    issued = [json.loads(line) for line in (authority / "keelson-issued.jsonl").read_text().splitlines()]
    assert list(issued[0]) == list(issued[-1])


@pytest.mark.parametrize(
    ("file", "read", "write"),
    [
        ("pki/cp1/pki/keelson.json", "marker", "write_marker"),
        ("pki/cp1/pki/keelson-pending.json", "pending", "write_pending"),
        ("pki/ca1/pki/keelson-rotation.json", "rotations", "write_rotations"),
        ("pki/ca1/pki/keelson-lease.json", "lease", "write_lease"),
        ("keelson-join.json", "join_state", "write_join_state"),
    ],
)
def test_a_pki_record_is_read_whole_and_written_in_the_same_bytes(tmp_path, file, read, write):
    (tmp_path / "old").mkdir()
    shutil.copy(GOLDEN / file, tmp_path / "old")
    getattr(StateFiles(FolderSpec(str(tmp_path), "new/")), write)(
        getattr(StateFiles(FolderSpec(str(tmp_path), "old/")), read)()
    )
    assert (tmp_path / "new" / (GOLDEN / file).name).read_bytes() == (GOLDEN / file).read_bytes()


def test_the_nodes_renewal_program_runs_alone_and_reads_a_released_record(tmp_path):
    install_renewer(tmp_path / "renew.pyz", "worker2", check_mode=False)
    record = golden("keelson-join.json")
    record["variables"] = json.dumps({**json.loads(record["variables"]), "root": str(tmp_path)})
    (tmp_path / "keelson-join.json").write_text(json.dumps(record))
    (tmp_path / "apitoken.secret").write_text("too short")  # So it stops before it would call the signer.
    done = subprocess.run([sys.executable, "-I", tmp_path / "renew.pyz", tmp_path], capture_output=True, text=True)
    assert done.stderr == "The token must be 32 or more hex digits. Correct `pki_join_token`.\n"


@pytest.fixture
def apply(sandbox, api, tmp_path):
    if not api.get("/api/v1/namespaces/golden"):
        Namespace(api, "golden")

    def create(objects):
        (tmp_path / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        sandbox.kubectl("create", "-f", str(tmp_path / "objects.json"))

    yield create
    api.delete("/apis/secrets.lux.network/v1alpha1/namespaces/golden/kmssecrets")


def test_the_marks_on_secrets_and_workloads(apply, sandbox, kms):
    apply(golden("synced-objects.json"))
    entries = [{"name": "settings", "kind": "ConfigMap"}, {"name": "theirs", "merge": True}]
    options = {
        "kubeconfig": str(sandbox.admin_conf),
        "endpoint": kms.endpoint,
        "namespace": "golden",
        "set_name": "all",
    }
    options.update(secrets=[{**entry, "path": "db", "env": "dev"} for entry in entries], resources=True, prune=True)
    kms.put("db", "dev", {"A": b"second"})
    same = run_module("kms_secret_sync", **options)
    assert [row["kind"] for row in same["outcomes"] if row["action"] != "unchanged"] == ["KMSSecret"]  # Its status.
    kms.put("db", "dev", {"A": b"third"})
    options["secrets"].pop(0)
    changed = run_module("kms_secret_sync", **options)
    assert actions(changed) == {"db": "updated", "theirs": "updated", "web": "updated", "settings": "deleted"}


def test_the_marks_on_dns_records_and_connectors(apply, sandbox, cloudflare, zone):
    stored = golden("tunnel.json")
    apply(stored["objects"])
    cloudflare.account = cloudflare.tunnels.account = zone.account = stored["account"]
    cloudflare.tunnels.all[stored["tunnel"]] = Tunnel(stored["account"], "shop", SECRET, "local", stored["tunnel"])
    zone.records.update({record["id"]: record for record in stored["records"]})
    connector = {"kubeconfig": str(sandbox.admin_conf), "connector": {"namespace": "golden"}, "cluster_id": "golden"}
    run = tunnel_task(cloudflare, **connector, tunnel_secret=SECRET, config_src="local")
    assert set(actions(run()).values()) == {"unchanged"}
    assert (run(state="absent")["failed"], zone.records) == (False, {})


def test_the_crds():
    stored = {crd["spec"]["names"]["kind"]: crd for crd in golden("crds.json")}
    for definition in DEFINITIONS:
        outcome = plan_crd(definition, stored[definition.resource.kind]).outcome
        assert outcome.reasons in ((), ("an earlier release installed it",))


def test_a_policy_gives_the_same_report(tmp_path):
    report = {"json": str(tmp_path / "report.json")}
    run_module("manifest_audit", chdir=str(GOLDEN), paths=["manifests.yml"], policies=["policy.yml"], reports=report)
    assert json.loads((tmp_path / "report.json").read_text()) == golden("audit-report.json")


def test_a_contract_and_an_observation_with_its_baseline_give_the_same_receipt():
    receipt, observation = golden("receipt.json"), golden("observation.json")
    files = {"contract_file": str(GOLDEN / "contract.json"), "observation_file": str(GOLDEN / "observation.json")}
    result = run_module(
        "argocd_adoption_proof", **files, at=receipt["verified_at"], signing_key="the golden signing key"
    )
    assert "records no content" in result["receipt"].pop("not_covered")[0]
    assert result["receipt"] == {**receipt, "offline": True, "replayed": True, "checks_not_made": ["content"]}
    assert (receipt["baseline_compared"], observation["baseline"]["objects"]) == (
        True,
        golden("baseline.json")["objects"],
    )
    kept = run_module(
        "argocd_adoption_proof",
        contract_file=files["contract_file"],
        baseline_file=str(GOLDEN / "baseline.json"),
        take_baseline=True,
    )
    assert (kept["failed"], kept["changed"]) == (False, False)


def test_an_unversioned_observation_gives_the_same_receipt_with_the_same_names_of_checks(tmp_path):
    recorded = json.loads((CHECKOUT / "tests/vectors/adoption.json").read_text())
    (tmp_path / "observation.json").write_text(json.dumps(recorded["base"]["observation"]))
    options = {"contract": recorded["base"]["contract"], "observation_file": str(tmp_path / "observation.json")}
    assert run_module("argocd_adoption_proof", **options, at=recorded["now"])["receipt"] == golden(
        "receipt-of-unversioned.json"
    )
