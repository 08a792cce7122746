"""What a user installs: outside the checkout, with only requirements.txt."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.environment import CHECKOUT, DOWNLOADING
from tests.sandbox.kubelet import Kubelet
from tests.sandbox.processes import free_port


def run(*command, **options):
    done = subprocess.run(command, input="", capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run("uv", "venv", f"--python={sys.executable}", folder / "venv")
    requirements = ["ansible-core", "-r", CHECKOUT / "requirements.txt"]
    run("uv", "pip", "install", f"--python={folder}/venv/bin/python", *requirements, env=DOWNLOADING)
    run("make", "dist", "REPOSITORY=git@example.com:a/b.git", cwd=CHECKOUT, env={**os.environ, "DIST": str(folder)})
    return folder


def test_galaxys_importer_accepts_the_tarball(release, tmp_path):
    run("uv", "venv", f"--python={sys.executable}", tmp_path / "venv")
    run("uv", "pip", "install", f"--python={tmp_path}/venv/bin/python", "galaxy-importer", env=DOWNLOADING)
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")  # `make lint` runs that.
    own = {"PATH": f"{tmp_path}/venv/bin:{os.defpath}", "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    own["GALAXY_IMPORTER_CONFIG"] = str(tmp_path / "importer.cfg")
    run("python", "-m", "galaxy_importer.main", next(release.glob("*.tar.gz")), cwd=tmp_path, env=own)
    result = json.loads((tmp_path / "importer_result.json").read_text())
    assert result["metadata"]["repository"] == "https://example.com/a/b"


def test_the_tarball_holds_only_what_users_need(release):
    with tarfile.open(next(release.glob("*.tar.gz"))) as tarball:
        names = tarball.getnames()
    folders = {"docs", "examples", "meta", "playbooks", "plugins", "roles", "schemas"}
    files = {"CHANGELOG.md", "Containerfile", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "requirements.txt"}
    assert {name.partition("/")[0] for name in names} == folders | files
    assert [name for name in names if "__pycache__" in name or "/." in name] == []


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_the_installed_collection_runs_the_main_job(programs, release, source, tmp_path, vault):
    origin = next(release.glob("*.tar.gz"))
    if source == "git":  # of the work tree, which may be ahead of its last commit
        listing = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=CHECKOUT, text=True)
        for name in (name for name in listing.split("\0") if (CHECKOUT / name).is_file()):
            (tmp_path / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, tmp_path / "repository" / name)
        identity = ["-c", "user.name=sandbox", "-c", "user.email=sandbox@example.com", "-c", "commit.gpgsign=false"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Release"]):
            run("git", *step, cwd=tmp_path / "repository")
        origin = f"git+file://{tmp_path}/repository"
    clean = {"PATH": f"{release}/venv/bin:{os.defpath}", "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    run("ansible-galaxy", "collection", "install", origin, env=clean, cwd=tmp_path)
    examples, port = tmp_path / ".ansible/collections/ansible_collections/keelson/cluster/examples", free_port()

    def play(name, variables=""):
        own = f"example_folder={tmp_path} pki_api_endpoint=https://127.0.0.1:{port} {variables}"
        command = ["ansible-playbook", "-i", examples / "inventory.yml", f"keelson.cluster.{name}", "-e", own]
        run(*command, env={**clean, "KUBECONFIG": str(tmp_path / "cp1/admin.conf")}, cwd=tmp_path)

    play("pki_bootstrap")
    with ControlPlane(tmp_path / "cp1", tmp_path, port).running() as plane:
        play("prepare")
        run(
            "kubectl",
            f"--kubeconfig={tmp_path}/cp1/admin.conf",
            f"--cache-dir={tmp_path}",
            "apply",
            "-f",
            examples / "manifests",
        )
        for path in ("secret/shop/database", "secret/shop/payments"):
            vault.put(path, {"API_KEY": "1"})
        with Kubelet(plane.api):
            play("reconcile", f"kms_store=vault kms_vault_addr={vault.url} kms_vault_token={vault.token}")
        assert plane.api.get("/api/v1/namespaces/shop/secrets/database")["data"] == {"API_KEY": "MQ=="}
