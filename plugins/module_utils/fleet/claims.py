"""Keeps two inventory hosts from writing to one cluster, also where no run sees them both.

The cluster has a ConfigMap with the names of the hosts that have written to it. It is a stored format, at version 1.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from ..core.text import listed, quoted
from ..kube.client import KubeClient
from ..kube.errors import ForbiddenError
from ..kube.identity import cluster_uid
from ..kube.resources import CONFIG_MAPS, MANAGED_BY, MANAGER, Object
from ..kube.steps import Step, converge

RECORD = Ref(CONFIG_MAPS.kind, "kube-system", "keelson-hosts")
_FORMAT = "1"


@dataclass(frozen=True)
class Claim:
    host: str
    inventory: Collection[str]  # These are the clusters that this run knows by name.
    other_names: Consent
    may_hide_hosts: bool  # AWX gives a job neither the hosts of other slices nor those that are disabled.
    is_required: bool  # Nothing else would show a twin, so it is an error if we may not keep the record.


def claim_cluster(client: KubeClient, claim: Claim, *, check_mode: bool) -> Outcome | None:
    """Returns the change to the record, if it needed one."""
    if claim.other_names.patterns == ("*",):
        return None
    try:
        record = client.get(CONFIG_MAPS, RECORD.namespace, RECORD.name)
        plan = partial(plan_claim, claim, cluster_uid(client))
    except ForbiddenError as error:
        return _without_rights(claim, str(error))
    if plan(record).body is None:
        return None
    outcome = converge(client, CONFIG_MAPS, RECORD, plan, check_mode=check_mode).outcome
    if outcome.action is not Action.FAILED:
        return outcome
    plan(client.get(CONFIG_MAPS, RECORD.namespace, RECORD.name))  # This raises if a twin has just come first.
    return _without_rights(claim, outcome.reasons[0])


def plan_claim(claim: Claim, uid: str, record: Object | None) -> Step:
    names = _recorded_names(record, uid)
    if claim.host in names:
        return Step(Outcome(RECORD, Action.UNCHANGED))
    suspects = [name for name in names if claim.may_hide_hosts or name in claim.inventory]
    if twins := [name for name in suspects if not claim.other_names.covers(name)]:
        raise KeelsonError(
            f"Its cluster has been reconciled as {listed(map(quoted, twins))}, so nothing was written. Correct its "
            "cluster_connection. If the host was renamed, add the old name to cluster_other_names for one run."
        )
    metadata = {"namespace": RECORD.namespace, "name": RECORD.name, "labels": {MANAGED_BY: MANAGER}}
    data = {"format": _FORMAT, "cluster": uid, "hosts": "\n".join([*names, claim.host])}
    reason = f"notes that this cluster is {claim.host}"
    outcome = Outcome(RECORD, Action.UPDATED if record else Action.CREATED, (reason,), is_status_only=True)
    return Step(outcome, {"metadata": record["metadata"] if record else metadata, "data": data})


def _recorded_names(record: Object | None, uid: str) -> list[str]:
    data = (record or {}).get("data") or {}
    if data.get("format", _FORMAT) != _FORMAT:
        raise KeelsonError(f"A later release wrote {RECORD}. Upgrade keelson.cluster.")
    is_restored_from_elsewhere = data.get("cluster") != uid
    return [] if is_restored_from_elsewhere else str(data.get("hosts", "")).splitlines()


def _without_rights(claim: Claim, cause: str) -> Outcome | None:
    if claim.is_required:
        raise KeelsonError(
            f"Whether another host writes to its cluster is unknown, so nothing was written. {cause} "
            "If you are sure that none does, set cluster_other_names to true."
        )
    return None
