"""Builds the image of the Containerfile without a container engine, on the Python of the nodes' own Debian."""

from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.nodes.rootfs import REPOSITORY, ROOTFS
from tests.sandbox.environment import CHECKOUT, DOWNLOADING, STATE

SYNC_IMAGE = f"{REPOSITORY}/keelson:1"
_LIBRARIES = STATE / "sync-image-libraries"
_OF_DEBIAN = ("usr/bin/python3", "usr/bin/python3.11", "usr/lib/python3.11", "usr/lib/x86_64-linux-gnu")


def install_libraries() -> None:
    """Needs the network, and so runs before the nodes get one of their own."""
    uv = [str(Path(sys.executable).with_name("uv")), "pip", "install", "--quiet", "--compile-bytecode"]
    target = [f"--python={sys.executable}", "--python-version=3.11", f"--target={_LIBRARIES}"]
    subprocess.run([*uv, *target, "ansible-core", "-r", CHECKOUT / "requirements.txt"], check=True, env=DOWNLOADING)


def write_image(folder: Path) -> Path:
    with tarfile.open(folder / "layer.tar", "w") as layer:
        for name in (*_OF_DEBIAN, "usr/lib64", "lib", "lib64"):
            layer.add(ROOTFS / name, name)
        layer.add(_LIBRARIES, "usr/local/lib/python3.11/dist-packages")
        layer.add(CHECKOUT / "plugins", "opt/ansible_collections/keelson/cluster/plugins")
    with (folder / "layer.tar").open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    config = {"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/usr/bin", "PYTHONPATH=/opt"]}}
    config["rootfs"] = {"type": "layers", "diff_ids": [f"sha256:{digest}"]}
    (folder / "config.json").write_text(json.dumps(config))
    manifest = [{"Config": "config.json", "RepoTags": [SYNC_IMAGE], "Layers": ["layer.tar"]}]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with tarfile.open(folder / "image.tar", "w") as image:
        for name in ("layer.tar", "config.json", "manifest.json"):
            image.add(folder / name, name)
    return folder / "image.tar"
