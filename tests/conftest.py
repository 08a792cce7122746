from collections import Counter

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


def pytest_terminal_summary(terminalreporter):
    """Counts how the fault schedules ended, since a search in which every run is red has judged nothing."""
    reports = terminalreporter.getreports("passed")
    ends = Counter((report.fspath, dict(report.user_properties).get("ended")) for report in reports)
    for (file, end), number in sorted(item for item in ends.items() if item[0][1]):
        terminalreporter.write_line(f"{file}: {number} schedules ended {end}")
