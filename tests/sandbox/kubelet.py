"""Plays the workload controllers and the kubelets. No pod runs: it only writes the status that they would."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import Any, Self

import urllib3

from .api import Api, ApiError

PLURALS = {"Deployment": "deployments", "StatefulSet": "statefulsets", "DaemonSet": "daemonsets"}
Workload = dict[str, Any]


class Kubelet:
    """Rolls out each new generation of a workload, in one namespace or in all."""

    def __init__(self, api: Api, namespace: str = "") -> None:
        self.crashes: Callable[[Workload], bool] = lambda workload: False  # Its new pods then never get ready.
        self.on_started: Callable[[Workload], None] = lambda workload: None
        self._api = api
        self._scope = f"/apis/apps/v1/namespaces/{namespace}" if namespace else "/apis/apps/v1"
        self._stopped = Event()

    def __enter__(self) -> Self:
        for plural in PLURALS.values():
            Thread(target=self._watch, args=(plural,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()

    def _watch(self, plural: str) -> None:
        url = f"{self._api.url}{self._scope}/{plural}?watch=true&resourceVersion=0&timeoutSeconds=5"
        while not self._stopped.wait(0.05):
            with suppress(urllib3.exceptions.HTTPError, ApiError):
                for line in self._api.pool.request("GET", url, preload_content=False):
                    event = json.loads(line)
                    if not self._stopped.is_set() and event.get("type") in ("ADDED", "MODIFIED"):
                        self._roll_out(event["object"])

    def _roll_out(self, workload: Workload) -> None:
        if workload["status"].get("observedGeneration") == workload["metadata"]["generation"]:
            return
        is_healthy = not self.crashes(workload)
        if is_healthy:
            self.on_started(workload)
        report(self._api, workload, is_healthy=is_healthy)


def report(api: Api, workload: Workload, *, is_healthy: bool = True) -> None:
    """Writes the status of a rollout that has ended, or of one whose first new pod does not get ready."""
    metadata, pods = workload["metadata"], workload["spec"].get("replicas", 2)
    status = _healthy(workload, pods) if is_healthy else _stuck(workload, pods)
    path = f"/apis/apps/v1/namespaces/{metadata['namespace']}/{PLURALS[workload['kind']]}/{metadata['name']}/status"
    api.patch(path, {"status": {**status, "observedGeneration": metadata["generation"]}})


def _healthy(workload: Workload, pods: int) -> dict[str, Any]:
    if workload["kind"] == "DaemonSet":
        counts = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
        return dict.fromkeys((*counts, "numberReady", "numberAvailable"), pods)
    status: dict[str, Any] = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), pods)
    if workload["kind"] == "Deployment":
        available = {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"}
        ended = {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}
        return {**status, "conditions": [available, ended]}
    partition = workload["spec"]["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
    return {**status, "updatedReplicas": max(0, pods - partition)}


def _stuck(workload: Workload, pods: int) -> dict[str, Any]:
    status = _healthy(workload, pods)
    if workload["kind"] == "DaemonSet":
        return {**status, "updatedNumberScheduled": 1, "numberReady": pods - 1, "numberAvailable": pods - 1}
    if workload["kind"] == "StatefulSet":
        return {**status, "updatedReplicas": 1, "readyReplicas": pods - 1, "availableReplicas": pods - 1}
    rolling = {"type": "Progressing", "status": "True", "reason": "ReplicaSetUpdated"}
    return {**status, "replicas": pods + 1, "updatedReplicas": 1, "conditions": [status["conditions"][0], rolling]}
