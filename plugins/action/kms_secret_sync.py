"""Spares a local run the packing of its module."""

from ..modules import kms_secret_sync
from ..plugin_utils.in_process import InProcess


class ActionModule(InProcess):
    module = kms_secret_sync
