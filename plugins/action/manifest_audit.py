"""Runs the audit in Ansible's own worker where it can, which saves packing the module."""

from __future__ import annotations

from ..modules import manifest_audit
from ..plugin_utils.in_process import InProcess


class ActionModule(InProcess):
    module = manifest_audit
