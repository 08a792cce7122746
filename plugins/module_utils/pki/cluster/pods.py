"""Finds the pods that hold the cluster's CA, and restarts them by eviction, which respects disruption budgets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...core.consent import Consent
from ...core.document import Node, dig
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...core.waiting import wait_until
from ..model.layout import PROXY
from ..model.restarts import PodRestarts
from .api import NodeApi, Object

_ARE_NOT_MADE_ANEW = ("Job", "Node")  # A Job would count a failure, and a static pod's mirror restarts nothing.


def pods_with_tokens(api: NodeApi, field_selector: str = "") -> Iterator[tuple[Object, int]]:
    """Yields each running pod that can call the API server, with the start of its oldest container."""
    for pod in api.items("/api/v1/pods", field_selector):
        states = [status["state"].get("running") for status in pod["status"].get("containerStatuses", ())]
        starts = [Node(state["startedAt"]).time() for state in states if state]
        if starts and _has_token(pod):
            yield pod, int(min(starts).timestamp())


def ref_of(pod: Object) -> Ref:
    return Ref("Pod", pod["metadata"]["namespace"], pod["metadata"]["name"])


def restart_pods(api: NodeApi, restarts: PodRestarts, seconds: float) -> Iterator[Outcome]:
    """Evicts a batch, and waits for its replacements to be ready. It stops at the first batch that fails."""
    old = [pod for pod, start in pods_with_tokens(api) if start < restarts.started_before.on(pod["spec"]["nodeName"])]
    due = [pod for pod in old if _is_chosen(pod, restarts)]
    for batch in batches_apart(due, restarts.batch):
        ready_before = [len(_ready_siblings(api, pod)) for pod in batch]
        try:
            for pod in batch:
                evict(api, pod, seconds)
                yield Outcome(ref_of(pod), Action.DELETED, ("evicted, so that its replacement trusts the new CA",))
            for pod, count in zip(batch, ready_before):
                _await_replacement(api, pod, count, seconds)
        except KeelsonError as error:
            yield Outcome.failure(ref_of(pod), f"{error} No further pod was restarted.")
            return


def batches_apart(pods: Sequence[Object], size: int) -> Iterator[list[Object]]:
    """Never puts two pods of one controller into a batch, since many, such as CoreDNS, have no disruption budget."""
    by_controller: dict[str, list[Object]] = {}
    for pod in pods:
        by_controller.setdefault(_controller(pod)["uid"], []).append(pod)
    while queues := [queue for queue in by_controller.values() if queue]:
        yield [queue.pop() for queue in queues[:size]]


def _has_token(pod: Object) -> bool:
    volumes = pod["spec"].get("volumes", ())
    sources = [source for volume in volumes for source in dig(volume, "projected", "sources") or ()]
    return any("serviceAccountToken" in source for source in sources)


def _controller(pod: Object) -> Object:
    return next((owner for owner in pod["metadata"].get("ownerReferences", ()) if owner.get("controller")), {})


def is_kube_proxy(pod: Object) -> bool:
    controller = _controller(pod)
    owner = (pod["metadata"]["namespace"], controller.get("kind"), controller.get("name"))
    return owner == ("kube-system", "DaemonSet", PROXY)


def _is_chosen(pod: Object, restarts: PodRestarts) -> bool:
    path, controller = ref_of(pod).path, _controller(pod)
    if not controller or controller["kind"] in _ARE_NOT_MADE_ANEW or is_kube_proxy(pod):
        return False
    return Consent(restarts.wanted).covers(path) and not Consent(restarts.ignored).covers(path)


def _path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"


def _ready_siblings(api: NodeApi, pod: Object) -> list[Object]:
    """Lists the ready pods of this pod's controller."""
    ready = []
    for other in api.items(_path(pod)):
        conditions = {condition["type"]: condition["status"] for condition in other["status"].get("conditions", ())}
        is_ready = conditions.get("Ready") == "True" and "deletionTimestamp" not in other["metadata"]
        if is_ready and _controller(other).get("uid") == _controller(pod)["uid"]:
            ready.append(other)
    return ready


def evict(api: NodeApi, pod: Object, seconds: float) -> None:
    name = pod["metadata"]["name"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
    }

    def is_let_go() -> bool:
        status, _content = api.request("POST", f"{_path(pod)}/{name}/eviction", eviction)
        if status not in (200, 201, 404, 409, 429):  # With 404 and 409, it is gone or replaced already.
            raise KeelsonError(f"The API server answered {status} to its eviction.")
        return status != 429

    if not wait_until(is_let_go, seconds):
        raise KeelsonError(f"Its disruption budget has not let it go in {seconds:g} s. Restart it yourself.")


def _await_replacement(api: NodeApi, pod: Object, ready_before: int, seconds: float) -> None:
    def is_replaced() -> bool:
        same_name = api.get(f"{_path(pod)}/{pod['metadata']['name']}")
        is_gone = dig(same_name, "metadata", "uid") != pod["metadata"]["uid"]
        return is_gone and len(_ready_siblings(api, pod)) >= ready_before

    if not wait_until(is_replaced, seconds):
        raise KeelsonError(f"Its replacement is not ready after {seconds:g} s. See `pki_timeout`.")
