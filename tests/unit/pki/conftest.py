import pytest

from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE, Fleet


@pytest.fixture
def fleet(tmp_path):
    hosts = Fleet(tmp_path).add("vault", AUTHORITY).add("cp1", CONTROL_PLANE, ETCD)
    return hosts.add("cp2", CONTROL_PLANE, address="192.0.2.11").add("worker", NODE, address="2001:db8::1")


@pytest.fixture
def built(fleet):
    fleet.run()
    return fleet
