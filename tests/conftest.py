import pytest

from tests.sandbox.cloudflare.server import FakeCloudflare
from tests.sandbox.environment import isolate
from tests.sandbox.kms import FakeKms

isolate()


@pytest.fixture
def kms():
    with FakeKms() as server:
        yield server


@pytest.fixture
def cloudflare():
    with FakeCloudflare() as server:
        yield server


@pytest.fixture
def zone(cloudflare):
    return cloudflare.add_zone("example.com")
