"""Has a kubelet fetch new tokens for its pods, once every API server signs with the new key."""

from __future__ import annotations

import time

from ...core.notices import Code
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.text import listed
from ...core.waiting import wait_until
from ..host.kubelet import pod_tokens
from ..model.layout import KUBELET
from ..model.restarts import RestartPlan
from .commands import restart

_CLIENT_CACHE_SECONDS = 60  # client-go reads its token file again after this long.


def renew_tokens(restart_plan: RestartPlan, old_key_id: str) -> Report:
    """Restarts the kubelet, which otherwise keeps a token for most of its life. No pod restarts."""

    def stale_pods() -> list[str]:
        return [pod for pod, key_ids in pod_tokens(restart_plan.kubelet_dir).items() if old_key_id in key_ids]

    if not stale_pods() or restart_plan.is_turned_off(KUBELET):
        return Report()
    restart(KUBELET, restart_plan)
    outcome = Outcome(Ref("Action", restart_plan.host, KUBELET), Action.UPDATED, ("its pods need new tokens",))
    if not wait_until(lambda: not stale_pods(), restart_plan.timeout):
        text = f"On {restart_plan.host}, {listed(stale_pods())} still have a token of the old key."
        return Report((outcome,), (Code.PKI_OLD_TOKENS.notice(text),))
    time.sleep(_CLIENT_CACHE_SECONDS)  # A drop may follow at once.
    return Report((outcome,))
