"""Finds the pods that hold a replaced key or CA, and restarts them by eviction, which respects disruption budgets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from posixpath import normpath

from ...core.consent import Consent
from ...core.document import Node, dig
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...core.text import listed
from ...core.waiting import wait_until
from ..model.layout import COMPONENTS, PROXY
from ..model.restarts import PodRestarts
from .api import NodeApi, Object

TOKEN_SECRET = "kubernetes.io/service-account-token"
_ARE_NOT_MADE_ANEW = ("Job", "Node")  # A Job would count a failure, and a static pod's mirror restarts nothing.


@dataclass(frozen=True)
class RunningPod:
    """A pod, and since when it may have held what it read at its start. The times are by its Node's clock."""

    obj: Object
    started: int  # Its oldest container started then.
    token_since: int | None  # It is None without a token, and 0 if the Secret with its token has changed since.

    @property
    def ref(self) -> Ref:
        return ref_of(self.obj)

    @property
    def node(self) -> str:
        return str(self.obj["spec"]["nodeName"])

    def has_old_token(self, restarts: PodRestarts) -> bool:
        return self.token_since is not None and self.token_since < restarts.started_before.on(self.node)

    def old_mounts(self, restarts: PodRestarts) -> list[str]:
        """Returns the host's paths that it mounts, and in which a file was replaced after its start."""
        written_at = restarts.written_at.get(self.node, {})
        volumes = self.obj["spec"].get("volumes", ())
        paths = [normpath(volume["hostPath"]["path"]) for volume in volumes if "hostPath" in volume]
        return [] if _is_component(self.obj) else [path for path in paths if self.started < written_at.get(path, 0)]


def token_secrets(api: NodeApi) -> list[Object]:
    return list(api.items("/api/v1/secrets", f"type={TOKEN_SECRET}"))


def running_pods(api: NodeApi, secrets: Sequence[Object] = (), field_selector: str = "") -> Iterator[RunningPod]:
    """Yields each pod that runs. `secrets` are those that hold a long-lived token."""
    secret_written_at = {ref_of(secret).path: _last_write(secret) for secret in secrets}
    for pod in api.items("/api/v1/pods", field_selector):
        statuses = [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
        states = [status["state"].get("running") for status in statuses]
        if starts := [int(Node(state["startedAt"]).time().timestamp()) for state in states if state]:
            yield RunningPod(pod, min(starts), _token_since(pod, min(starts), secret_written_at))


def _last_write(secret: Object) -> int:
    times = [
        entry["time"] for entry in secret["metadata"].get("managedFields", ()) if "f:data" in entry.get("fieldsV1", ())
    ]
    return max((int(Node(time).time().timestamp()) for time in times), default=0)


def _token_since(pod: Object, started: int, secret_written_at: Mapping[str, int]) -> int | None:
    paths = [f"{pod['metadata']['namespace']}/{name}" for name in _secrets_read_by(pod["spec"])]
    writes = [secret_written_at[path] for path in paths if path in secret_written_at]
    if writes:
        return 0 if started < max(writes) else started
    return started if any("serviceAccountToken" in source for source in _projections(pod["spec"])) else None


def _projections(spec: Object) -> list[Object]:
    return [source for volume in spec.get("volumes", ()) for source in dig(volume, "projected", "sources") or ()]


def _secrets_read_by(spec: Object) -> Iterator[str | None]:
    yield from (dig(volume, "secret", "secretName") for volume in spec.get("volumes", ()))
    yield from (dig(source, "secret", "name") for source in _projections(spec))
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        yield from (dig(variable, "valueFrom", "secretKeyRef", "name") for variable in container.get("env", ()))
        yield from (dig(source, "secretRef", "name") for source in container.get("envFrom", ()))


def _is_component(pod: Object) -> bool:
    """The layout says which files these read again by themselves, and their hosts restart them for the others."""
    return _is_static(pod) and dig(pod, "metadata", "labels", "component") in COMPONENTS


def _is_static(pod: Object) -> bool:
    return _controller(pod).get("kind") == "Node"


def ref_of(obj: Object) -> Ref:
    """Names a pod. The path is right for any object."""
    return Ref("Pod", obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def restart_pods(api: NodeApi, restarts: PodRestarts, seconds: float) -> Iterator[Outcome]:
    """Restarts the stale pods that the user allows, and fails for each other one whose files were replaced."""
    stale = _stale_pods(api, restarts)
    outcomes = list(_evict_in_batches(api, [pod.obj for pod in stale if _is_chosen(pod, restarts)], restarts, seconds))
    yield from outcomes
    if any(outcome.action is Action.FAILED for outcome in outcomes):
        return
    left = [pod for pod in stale if not _is_chosen(pod, restarts) and _cannot_wait(pod, restarts)]

    def no_static_pod_is_left() -> bool:  # Its host has restarted it, but its status here lags.
        still_stale = {pod.ref for pod in _stale_pods(api, restarts)}
        left[:] = [pod for pod in left if pod.ref in still_stale]
        return not any(_is_static(pod.obj) for pod in left)

    if left:
        wait_until(no_static_pod_is_left, seconds)
    for pod in left:
        held = listed(pod.old_mounts(restarts)) or "its token and its CA"
        cause = (
            f"It has run since before {held} changed, and may hold what was replaced. Restart it, have that done "
            "with `pki_restart_pods`, or name it in `pki_ignore_pods`."
        )
        yield Outcome.failure(pod.ref, cause)


def _stale_pods(api: NodeApi, restarts: PodRestarts) -> list[RunningPod]:
    secrets = token_secrets(api) if restarts.started_before.time else []
    stale = []
    for pod in running_pods(api, secrets):
        is_minded = restarts.nodes.counts(pod.node) and not Consent(restarts.ignored).covers(pod.ref.path)
        # kube-proxy's own node sees to its token, since only there does it show whether its rules are back.
        has_old_token = pod.has_old_token(restarts) and not is_kube_proxy(pod.obj)
        if is_minded and "deletionTimestamp" not in pod.obj["metadata"] and (has_old_token or pod.old_mounts(restarts)):
            stale.append(pod)
    return stale


def _cannot_wait(pod: RunningPod, restarts: PodRestarts) -> bool:
    """An old token works until the drop, whose guard waits for it."""
    return bool(pod.old_mounts(restarts)) or pod.node in restarts.rejoined


def _evict_in_batches(api: NodeApi, pods: Sequence[Object], restarts: PodRestarts, seconds: float) -> Iterator[Outcome]:
    """Evicts a batch, and waits for its replacements to be ready. It stops at the first batch that fails."""
    for batch in batches_apart(pods, restarts.batch):
        ready_before = [len(_ready_siblings(api, pod)) for pod in batch]
        try:
            for pod in batch:
                evict(api, pod, seconds)
                yield Outcome(ref_of(pod), Action.DELETED, ("evicted, so that its replacement reads the new keys",))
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


def _controller(pod: Object) -> Object:
    return next((owner for owner in pod["metadata"].get("ownerReferences", ()) if owner.get("controller")), {})


def is_kube_proxy(pod: Object) -> bool:
    controller = _controller(pod)
    owner = (pod["metadata"]["namespace"], controller.get("kind"), controller.get("name"))
    return owner == ("kube-system", "DaemonSet", PROXY)


def _is_chosen(pod: RunningPod, restarts: PodRestarts) -> bool:
    controller = _controller(pod.obj)
    if not controller or controller["kind"] in _ARE_NOT_MADE_ANEW:
        return False
    return Consent(restarts.wanted).covers(pod.ref.path) or pod.node in restarts.rejoined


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
