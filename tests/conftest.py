import pytest

from tests.sandbox.environment import isolate
from tests.sandbox.kms import FakeKms

isolate()


@pytest.fixture
def kms():
    with FakeKms() as server:
        yield server
