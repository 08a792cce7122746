"""Reads from the stand-in KMS as the sync does."""

from contextlib import closing

from ansible_collections.keelson.cluster.plugins.module_utils.kms.stores.base import Scope
from ansible_collections.keelson.cluster.plugins.module_utils.kms.stores.sessions import Sessions
from ansible_collections.keelson.cluster.plugins.module_utils.kms.stores.zap import ZapStore


def zap_scope(address, dialing, *where):
    return Scope(ZapStore(address, dialing), *where)


def fetch(scopes):
    with closing(Sessions()) as sessions:
        return sessions.fetch(scopes)
