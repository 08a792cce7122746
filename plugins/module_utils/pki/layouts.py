"""The layouts by name."""

from __future__ import annotations

from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from .identities import Layout
from .kubeadm import KUBEADM
from .nixos import NIXOS

_LAYOUTS = {"kubeadm": KUBEADM, "nixos": NIXOS}


def layout_named(name: str) -> Layout:
    if name not in _LAYOUTS:
        raise KeelsonError(f"`pki_layout` must be one of {listed(_LAYOUTS)}, not {quoted(name)}.")
    return _LAYOUTS[name]
