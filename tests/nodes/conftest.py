import pytest

from tests.nodes.cluster import Cluster
from tests.support.playbooks import run_playbook


@pytest.fixture
def boot():
    """Boots hosts for so many control planes and workers."""
    clusters = []

    def new_cluster(control_planes, workers=1):
        clusters.append(Cluster(control_planes, workers))
        return clusters[-1]

    yield new_cluster
    for cluster in clusters:
        cluster.remove()


@pytest.fixture
def play(tmp_path):
    """Runs one of our playbooks over SSH. It must succeed, unless the test expects it to fail."""

    def run(cluster, playbook, *arguments, fails=False, **variables):
        inventory = cluster.inventory(pki_backup_dir=str(tmp_path), pki_backup_passphrase="a passphrase for the nodes")
        variables = {"pki_timeout": 240, **variables}  # All hosts share a few cores.
        result = run_playbook(playbook, inventory, *arguments, variables=variables, timeout=1500)
        assert result.ok != fails, "\n".join(map(str, result.failures.items())) or result.stdout[-3000:]
        return result

    return run
