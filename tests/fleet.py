"""Takes the PKI role's steps in this process, on hosts that are folders."""

from pathlib import Path

import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.core import records
from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action
from ansible_collections.keelson.cluster.plugins.module_utils.pki.identities import Role
from ansible_collections.keelson.cluster.plugins.module_utils.pki.inspect import inspect
from ansible_collections.keelson.cluster.plugins.module_utils.pki.install import install
from ansible_collections.keelson.cluster.plugins.module_utils.pki.inventory import Host, Member
from ansible_collections.keelson.cluster.plugins.module_utils.pki.plan import plan
from ansible_collections.keelson.cluster.plugins.module_utils.pki.request import request
from ansible_collections.keelson.cluster.plugins.module_utils.pki.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.sign import sign

AUTHORITY, CONTROL_PLANE, ETCD, NODE = (role.value for role in Role)
_DEFAULTS = yaml.safe_load((Path(__file__).parents[1] / "roles/pki/defaults/main.yml").read_text())


def variables(name, *groups, **overrides):
    return {
        **{key.removeprefix("pki_"): value for key, value in _DEFAULTS.items()},
        "groups": groups,
        "node_name": name,
        "address": "192.0.2.10",
        "api_endpoint": "https://api.example.com:6443",
        "api_port": None,
        "key_type": "ecdsa-p256",
        **overrides,
    }


class Fleet:
    def __init__(self, folder):
        self.folder = folder
        self.hosts = {}

    def add(self, name, *groups, **overrides):
        self.hosts[name] = variables(name, *groups, **{"root": str(self.folder / name), **overrides})
        return self

    def plan(self, *, without=()):
        members = []
        for name, values in self.hosts.items():
            settings = parse_settings(values)
            who = (name, values["cluster"], settings.roles)
            members.append(Member(*who) if name in without else Host(*who, settings, _sent(inspect(settings))))
        return plan(members)

    def run(self, *, without=()):
        planned = self.plan(without=without)
        for order in map(_sent, planned.orders.values()):
            if any(change.action.is_change for change in order.changes):
                report = install(order, _sent(sign(order, _sent(request(order)))))
                assert [outcome for outcome in report.outcomes if outcome.action is Action.FAILED] == []
        return planned

    def files(self):
        return {str(p.relative_to(self.folder)): p.read_bytes() for p in self.folder.rglob("*") if p.is_file()}


def changes(planned):
    """The reason for each change, by host and file."""
    return {o.ref.path: "; ".join(o.reasons) for o in planned.outcomes if o.action is not Action.UNCHANGED}


def _sent(message):
    return records.load(type(message), records.dump(message))
