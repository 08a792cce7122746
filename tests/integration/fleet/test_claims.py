"""Two hosts never write to one cluster, whatever a run can see of the inventory."""

from dataclasses import replace

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.consent import Consent
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.claims import Claim, claim_cluster
from ansible_collections.keelson.cluster.plugins.module_utils.kube.client import connect
from tests.sandbox.faulty_http import once

RECORD = "/api/v1/namespaces/kube-system/configmaps/keelson-hosts"
IN_A_SLICE = Claim("staging", ["staging"], Consent(), may_hide_hosts=True, is_required=True)


@pytest.fixture
def claim(api, proxy):
    def run(claim, **connection):
        with connect(connection or {"host": proxy.url}, {}, read_only=False) as client:
            return claim_cluster(client, claim, check_mode=False)

    api.delete(RECORD)
    yield run
    api.delete(RECORD)


@pytest.mark.parametrize("twin", [IN_A_SLICE, replace(IN_A_SLICE, inventory=["prod", "staging"], may_hide_hosts=False)])
def test_a_twin_is_refused_in_a_slice_and_under_a_limit(claim, twin):
    assert claim(replace(IN_A_SLICE, host="prod")).action == "created"
    with pytest.raises(KeelsonError, match="has been reconciled as 'prod'"):
        claim(twin)
    assert claim(replace(IN_A_SLICE, host="prod")) is None


def test_a_host_is_renamed_with_no_step_or_in_a_slice_by_naming_the_old_name_once(claim):
    claim(replace(IN_A_SLICE, host="first"))
    assert claim(replace(IN_A_SLICE, host="second", may_hide_hosts=False)).action == "updated"
    assert claim(replace(IN_A_SLICE, other_names=Consent(("first", "second")))).action == "updated"
    assert claim(IN_A_SLICE) is None


def test_of_two_slices_that_start_together_one_is_refused(claim, proxy, sandbox):
    def other_slice():
        claim(replace(IN_A_SLICE, host="prod"), kubeconfig=str(sandbox.admin_conf))

    proxy.intercept = once(other_slice, lambda request: request.is_write)
    with pytest.raises(KeelsonError, match="has been reconciled as 'prod'"):
        claim(IN_A_SLICE)


def test_a_record_that_was_restored_from_another_cluster_counts_for_nothing(claim, api):
    claim(replace(IN_A_SLICE, host="prod"))
    api.patch(RECORD, {"data": {"cluster": "another"}})
    assert claim(IN_A_SLICE).action == "updated"


def test_lacking_the_right_to_the_record_matters_only_where_nothing_else_shows_a_twin(claim, sandbox, ns):
    limited = {"kubeconfig": str(sandbox.admin_conf), "api_key": ns.token()}
    assert claim(replace(IN_A_SLICE, is_required=False), **limited) is None
    assert claim(replace(IN_A_SLICE, other_names=Consent(("*",))), **limited) is None
    with pytest.raises(KeelsonError, match="Whether another host writes to its cluster is unknown"):
        claim(IN_A_SLICE, **limited)
