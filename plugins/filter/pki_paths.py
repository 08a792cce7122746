# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: pki_paths
short_description: Where a PKI layout keeps its folder and its admins' kubeconfigs
version_added: 0.1.0
description: Gives the paths that the role C(keelson.cluster.pki) uses on a control-plane host.
author: The keelson.cluster maintainers (!UNKNOWN)
positional: root
options:
  _input:
    description: The cluster's C(pki_layout).
    type: str
    required: true
    choices: [kubeadm, kubespray, nixos]
  root:
    description: The host's C(pki_root). By default the layout's.
    type: str
"""

EXAMPLES = r"""
- name: Show where the admin's kubeconfig is
  ansible.builtin.debug:
    msg: "{{ ('kubeadm' | keelson.cluster.pki_paths).admin }}"
"""

RETURN = r"""
_value:
  description: C(root); C(admin), the everyday kubeconfig; and C(super_admin), the one that is beyond RBAC.
  type: dict
"""

from collections.abc import Callable
from pathlib import PurePosixPath

from ..module_utils.pki.layouts.registry import layout_named


def pki_paths(layout_name: str, root: str | None = None) -> dict[str, str]:
    layout = layout_named(layout_name)
    folder = PurePosixPath(root or layout.root)
    admins = {"admin": layout.admin, "super_admin": layout.super_admin}
    return {"root": str(folder), **{key: str(folder / layout.kubeconfig(name)) for key, name in admins.items()}}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., dict[str, str]]]:
        return {"pki_paths": pki_paths}
