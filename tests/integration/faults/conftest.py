import pytest

from tests.support.release import COMMIT, is_in_history, released


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    if not is_in_history():
        pytest.skip(f"Release 0.1.0 is run from commit {COMMIT}, which this clone lacks. Run git fetch --unshallow.")
    with released(tmp_path_factory.mktemp("release")) as running:
        yield running


@pytest.fixture
def old_release(faults, request):
    """Only the schedules that upgrade need the repository's history."""
    return request.getfixturevalue("release") if "kill and upgrade" in faults else None
