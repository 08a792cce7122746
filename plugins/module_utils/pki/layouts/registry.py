"""Finds a layout by the name that `pki_layout` gives."""

from __future__ import annotations

from ...core.errors import KeelsonError
from ...core.text import listed, quoted
from ..model.layout import Layout
from .kubeadm import KUBEADM
from .kubespray import KUBESPRAY
from .nixos import NIXOS

LAYOUTS = {layout.name: layout for layout in (KUBEADM, KUBESPRAY, NIXOS)}


def layout_named(name: str) -> Layout:
    if name not in LAYOUTS:
        raise KeelsonError(f"`pki_layout` must be one of {listed(LAYOUTS)}, not {quoted(name)}.")
    return LAYOUTS[name]
