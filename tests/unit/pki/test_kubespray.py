"""The layout of kubespray, on etcd certificates that openssl made with kubespray's subjects and extensions."""

import shutil
import subprocess

from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, Fleet, changes
from tests.unit.pki.test_rotation import rotate

EXTENSIONS = """extendedKeyUsage=clientAuth,serverAuth
subjectAltName=DNS:localhost,DNS:cp1.example.com,IP:127.0.0.1,IP:192.0.2.10"""


def openssl(folder, arguments):
    subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)


def test_its_files_are_taken_as_they_are_and_rotated_in_place(tmp_path):
    root, etcd = tmp_path / "etc/kubernetes", tmp_path / "etc/ssl/etcd/ssl"
    host = {"root": str(root), "key_type": "rsa-2048", "etcd_sans": ["cp1.example.com", "192.0.2.10"]}
    fleet = Fleet(tmp_path).add("cp1.example.com", AUTHORITY, CONTROL_PLANE, ETCD, **host)
    fleet.run()
    shutil.rmtree(root / "pki/etcd")
    (root / "pki/keelson.json").unlink()
    (root / "pki").symlink_to((root / "pki").rename(root / "ssl"))
    for config in root.glob("*.conf"):
        config.write_text(config.read_text().replace("192.0.2.10", "127.0.0.1"))

    etcd.mkdir(parents=True)
    (etcd / "extensions").write_text(EXTENSIONS)
    openssl(etcd, "req -x509 -newkey rsa:2048 -nodes -keyout ca-key.pem -out ca.pem -days 36500 -subj /CN=etcd-ca")
    for role in ("member", "admin", "node"):
        stem = f"{role}-cp1.example.com"
        openssl(etcd, f"req -newkey rsa:2048 -nodes -keyout {stem}-key.pem -out csr -subj /CN=etcd-{role}-cp1")
        signing = "-CA ca.pem -CAkey ca-key.pem -CAcreateserial -days 36500 -extfile extensions"
        openssl(etcd, f"x509 -req -in csr -out {stem}.pem {signing}")
    names, old_ca = {path.name for path in etcd.iterdir()}, (etcd / "ca.pem").read_bytes()

    fleet.hosts["cp1.example.com"]["layout"] = "kubespray"
    planned = fleet.run()
    assert (changes(planned), planned.warnings) == ({"cp1.example.com/ssl/keelson.json": "missing"}, ())

    rotate(fleet)
    assert ({path.name for path in etcd.iterdir()}, changes(fleet.plan())) == (names, {})
    assert old_ca not in (etcd / "ca.pem").read_bytes()
    openssl(etcd, "verify -CAfile ca.pem member-cp1.example.com.pem node-cp1.example.com.pem")
    assert "https://127.0.0.1:6443" in (root / "scheduler.conf").read_text()
