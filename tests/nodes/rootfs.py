"""Builds, once, the root filesystem that every host boots from, with one container image in it."""

from __future__ import annotations

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.sandbox.environment import DOWNLOADING, STATE
from tests.sandbox.programs import PINS, install_programs

ROOTFS = STATE / "node-rootfs"
KUBERNETES = "v1.34.3"
REPOSITORY = "images.invalid"
ETCD_TAG = "3.4.16-0"
IMAGE = f"{REPOSITORY}/pause:3.10.1"
IMAGE_FILE = "opt/image.tar"

_PACKAGES = (
    "systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,busybox-static,iproute2,iptables,nftables,"
    "conntrack,openssh-server,curl,python3,python3-cryptography,python3-yaml,python3-cffi-backend"
)
_CRICTL = "sigs.k8s.io/cri-tools/cmd/crictl@v1.34.0"
_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
# These would reach for the machine's kernel, or wait for hardware.
_MASKED = (
    *(f"systemd-{name}.service" for name in ("sysctl", "binfmt", "modules-load", "remount-fs", "random-seed")),
    *("systemd-pstore.service", "systemd-logind.service", "systemd-journald-audit.socket", "modprobe@.service"),
    *("proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount", "sys-fs-fuse-connections.mount"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "dev-hugepages.mount"),
    *("getty.target", "console-getty.service", "timers.target"),
)
_FILES = {
    "etc/resolv.conf": "",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/systemd/journald.conf": "[Journal]\nReadKMsg=no\nAudit=\n",
    "etc/ssh/sshd_config.d/nodes.conf": "UsePAM no\n",
    "etc/crictl.yaml": "runtime-endpoint: unix:///run/containerd/containerd.sock\n",
    "etc/systemd/system/containerd.service.d/nodes.conf": "[Service]\nExecStartPre=\nOOMScoreAdjust=0\nLimitNOFILE=\n",
    "etc/containerd/config.toml": f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
""",
    "etc/systemd/system/kubelet.service": """[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
""",
}


def build_rootfs() -> None:
    programs = install_programs()
    stamp = STATE / "node-rootfs.txt"
    recipe = hashlib.sha256(Path(__file__).read_bytes() + str(PINS).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == recipe:
        return
    print("Building the nodes' root filesystem (once).", file=sys.stderr)
    shutil.rmtree(ROOTFS, ignore_errors=True)
    crictl = subprocess.Popen(["go", "install", _CRICTL], env={**DOWNLOADING, "GOBIN": str(STATE / "go")})
    # debootstrap mounts /proc in the new tree, so it gets a mount namespace of its own.
    debootstrap = ["debootstrap", "--variant=minbase", f"--include={_PACKAGES}", "bookworm", str(ROOTFS)]
    subprocess.run(["unshare", "--mount", *debootstrap], check=True, env=DOWNLOADING, stdout=subprocess.DEVNULL)
    if crictl.wait():
        sys.exit("crictl could not be built.")
    for program in (programs / "kubelet", programs / "kubeadm", programs / "kubectl", STATE / "go/crictl"):
        shutil.copy(program, ROOTFS / "usr/local/bin")
    for name, text in _FILES.items():
        (ROOTFS / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOTFS / name).write_text(text)
    for unit in _MASKED:
        (ROOTFS / "etc/systemd/system" / unit).symlink_to("/dev/null")
    (ROOTFS / "usr/lib/modules").mkdir(exist_ok=True)
    _write_image(_layer(programs))
    stamp.write_text(recipe)


def _layer(programs: Path) -> bytes:
    """Packs every program that any pod runs, so that one image serves under all names."""
    tools = ("/usr/bin/curl", "/usr/sbin/nft")
    libraries = subprocess.check_output(["chroot", ROOTFS, "ldd", *tools], text=True)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as layer:
        for name in (*_COMPONENTS, "etcd"):
            layer.add(programs / name, f"usr/local/bin/{name}")
        for name in ("sh", "sleep", "cat", "cp"):
            layer.add(ROOTFS / "bin/busybox", f"bin/{name}")
        for path in {*tools, *re.findall(r"(/\S+) \(0x", libraries)}:
            # The loader is a link with an absolute target, which would lead out of the tree.
            source = path.replace("/lib64/", "/lib/x86_64-linux-gnu/")
            layer.add(ROOTFS / source.lstrip("/"), path.lstrip("/"))
    return buffer.getvalue()


def _write_image(layer: bytes) -> None:
    tags = [IMAGE, f"{REPOSITORY}/etcd:{ETCD_TAG}", *(f"{REPOSITORY}/{name}:{KUBERNETES}" for name in _COMPONENTS)]
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": ["sleep", "infinity"], "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    members = {"layer.tar": layer, "config.json": json.dumps(config).encode()}
    members["manifest.json"] = json.dumps(manifest).encode()
    with tarfile.open(ROOTFS / IMAGE_FILE, "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
