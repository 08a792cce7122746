"""Makes hosts that are folders, plans for them, and writes the planned files. `pki_role` runs whole jobs on them."""

import os
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import count
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ansible_collections.keelson.cluster.plugins.module_utils.core import records
from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action
from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority.sign import sign
from ansible_collections.keelson.cluster.plugins.module_utils.pki.config.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.inspect import inspect
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.install import install
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.request import request
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.calls import Step, in_order
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import HostGroup
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.clusters import Host, Member
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import plan
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.keys import load_private
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig

AUTHORITY, CONTROL_PLANE, ETCD, NODE = (role.value for role in HostGroup)
_DEFAULTS = yaml.safe_load((Path(__file__).parents[2] / "roles/pki/defaults/main.yml").read_text())


def variables(name, *groups, **overrides):
    return {
        **{key.removeprefix("pki_"): value for key, value in _DEFAULTS.items()},
        "groups": groups,
        "node_name": name,
        "address": "192.0.2.10",
        "api_endpoint": "https://api.example.com:6443",
        **dict.fromkeys(("root", "api_port", "ca_path", "leaf_days", "owner", "signer_address")),
        "control_planes": 1,
        "ports": dict.fromkeys(("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"), 0),
        "key_type": "ecdsa-p256",
        **overrides,
    }


class Fleet:
    def __init__(self, folder):
        self.folder = folder
        self.hosts = {}
        self.clock_offsets = {}

    def add(self, name, *groups, **overrides):
        self.hosts[name] = variables(name, *groups, **{"root": str(self.folder / name), **overrides})
        return self

    def plan(self, options=None, *, without=()):
        members = []
        for name, values in self.hosts.items():
            settings = parse_settings(values)
            who = (name, values["cluster"], settings.groups)
            if name in without:
                members.append(Member(*who))
                continue
            found = _sent(inspect(settings))
            members.append(Host(*who, settings, found, self.clock_offsets.get(name, 0)))
        return plan(members, options)

    def run(self, options=None, *, without=()):
        planned = self.plan(options, without=without)
        for planned_for_host in planned.host_plans.values():
            host_plan = _sent(replace(planned_for_host, warnings=()))
            if host_plan.has_work:
                report = install(host_plan, _sent(sign(host_plan, _sent(request(host_plan)))))
                failures = [outcome.reasons for outcome in report.outcomes if outcome.action is Action.FAILED]
                assert not failures, failures
        return planned

    def files(self):
        """All but the log of what was issued and the list of what must restart, which have tests of their own."""
        paths = [
            p for p in self.folder.rglob("*") if p.is_file() and p.stem not in ("keelson-issued", "keelson-pending")
        ]
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}


def changes(planned):
    """The reason for each change, by host and file."""
    outcomes = [outcome for host_plan in planned.host_plans.values() for outcome in host_plan.outcomes]
    reasons = {o.ref.path: "; ".join(o.reasons) for o in outcomes if o.action is not Action.UNCHANGED}
    return reasons | planned.refusals


def turns(planned):
    """Each host's turn, as the plan has scheduled it."""
    calls = [item for _title, calls in in_order(planned.schedule) for item in calls.items()]
    return {host: call for host, call in calls if call.step is Step.TURN}


def restart_plan_of(fleet, host):
    return replace(parse_settings(fleet.hosts[host]).restart_plan, host=host)


def restarts_in(planned):
    """The restarts that each host's turn foretells."""
    due = {host: [o.ref.name for o in call.foretold if o.ref.kind == "Action"] for host, call in turns(planned).items()}
    return {host: names for host, names in due.items() if names}


def _sent(message):
    return records.load(type(message), records.dump(message))


def age_leaves(root, authority, *, days_ago, days_left):
    """Dates a host's leaves anew, on the keys that they have."""
    cas = [
        (load_certificate(path.read_text()), load_private(path.with_suffix(".key").read_bytes()))
        for path in authority.rglob("*ca.crt")
    ]

    def redated(pem):
        leaf, now = load_certificate(pem.decode()), datetime.now(timezone.utc)
        key = next(key for ca, key in cas if leaf.is_signed_by(ca))
        old, start, end = leaf.parsed, now - timedelta(days_ago), now + timedelta(days_left)
        builder = x509.CertificateBuilder(
            old.issuer, old.subject, old.public_key(), 1, start, end, list(old.extensions)
        )
        return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    for path in root.rglob("*.crt"):
        if not load_certificate(path.read_text()).can_sign:
            path.with_suffix(".aged").write_bytes(redated(path.read_bytes()))
            path.with_suffix(".aged").replace(path)
    for path in root.glob("*.conf"):
        config = Kubeconfig.parse(path.read_bytes())
        path.write_bytes(replace(config, certificate=redated(config.certificate)).render("user"))


def killed_at_rename(number, work):
    """Works in a child that dies, with no clean-up, in place of that rename. Returns whether it died."""
    if (child := os.fork()) == 0:
        renames, real = count(), Path.replace
        Path.replace = lambda source, target: os._exit(9) if next(renames) == number else real(source, target)
        try:
            work()
        except BaseException:
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 9


def give_kubelet_its_own(fleet, host, kubelet_dir, *, is_named):
    """Moves the credential of kubelet.conf to where a kubelet that rotates it keeps it. Returns the link to that."""
    path, own = fleet.folder / host / "kubelet.conf", kubelet_dir / "pki/kubelet-client-current.pem"
    config = Kubeconfig.parse(path.read_bytes())
    own.parent.mkdir()
    own.symlink_to("kubelet-client-2026-01-01-00-00-00.pem")
    own.write_bytes(config.certificate + config.key)
    own.chmod(0o600)
    fleet.hosts[host]["kubelet_dir"] = str(kubelet_dir)
    if is_named:
        document = yaml.safe_load(path.read_text())
        document["users"][0]["user"] = {"client-certificate": str(own), "client-key": str(own)}
        path.write_text(yaml.safe_dump(document))
    return own
