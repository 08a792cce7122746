"""Spares a local run the packing of its module."""

from ..modules import pki_step
from ..plugin_utils.in_process import InProcess


class ActionModule(InProcess):
    module = pki_step
