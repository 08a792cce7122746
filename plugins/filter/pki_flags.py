# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: pki_flags
short_description: The flags that point a component at its certificates
version_added: 0.1.0
description:
  - Gives the flags for the files that the role C(keelson.cluster.pki) writes, and those that make the component
    enforce them, such as etcd's C(--client-cert-auth).
author: The keelson.cluster maintainers (!UNKNOWN)
positional: root, layout
options:
  _input:
    description: The component.
    type: str
    required: true
    choices: [etcd, etcdctl, kube-apiserver, kube-controller-manager, kube-scheduler, kubelet, kube-proxy, flannel,
              kube-addon-manager]
  root:
    description: The host's C(pki_root). By default the layout's.
    type: str
  layout:
    description: The cluster's C(pki_layout).
    type: str
    choices: [kubeadm, nixos]
    default: kubeadm
"""

EXAMPLES = r"""
- name: Show the API server's flags
  ansible.builtin.debug:
    msg: "{{ 'kube-apiserver' | keelson.cluster.pki_flags('/etc/kubernetes') | map('quote') | join(' ') }}"
"""

RETURN = r"""
_value:
  description: The flags, sorted, each as C(--name=value).
  type: list
  elements: str
"""

from collections.abc import Callable

from ..module_utils.pki.layouts.flags import flags_for


def pki_flags(component: str, root: str | None = None, layout: str = "kubeadm") -> list[str]:
    return flags_for(component, root, layout)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., list[str]]]:
        return {"pki_flags": pki_flags}
