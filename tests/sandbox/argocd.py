"""Does by hand what Argo CD would: syncs a git repository with the real kubectl, and writes the Application.

tests/integration/adoption/test_recordings.py holds it to what the real controller wrote.
"""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from .api import Api
from .faulty_http import Answer, FaultyServer, Seen
from .processes import wait_until

Json = dict[str, Any]
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
APPLICATIONS = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"
SETTINGS = "/api/v1/namespaces/argocd/configmaps/argocd-cm"
VERSION = "v3.5.1"
CONTROLLER = "argocd-application-controller"
_CLUSTER_SCOPED = ("ClusterRole", "Namespace", "CustomResourceDefinition")
_SERVER_SIDE_APPLY = ("apply", "--server-side", "--force-conflicts", "--field-manager=argocd-controller")
_LONG_AGO = "2020-01-01T00:00:00Z"


def open_crd(group: str, version: str, kind: str) -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": versions}
    return {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": spec}


def install(api: Api) -> None:
    if api.get(SETTINGS):
        return
    api.post(CRDS, open_crd("argoproj.io", "v1alpha1", "Application"))
    api.post("/api/v1/namespaces", {"metadata": {"name": "argocd"}})
    api.post(SETTINGS.rpartition("/")[0], {"metadata": {"name": "argocd-cm"}})
    labels, name = {"app": "controller"}, "argocd-application-controller"
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": name, "image": f"argocd:{VERSION}"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    api.post("/apis/apps/v1/namespaces/argocd/statefulsets", {"metadata": {"name": name}, "spec": spec})
    wait_until(lambda: api.is_up(APPLICATIONS), "the Application CRD")


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Adoption(FaultyServer):
    """One Application, named after its namespace. It also serves the workload's health URL."""

    def __init__(self, api: Api, kubeconfig: Path, folder: Path, namespace: str) -> None:
        super().__init__()
        install(api)
        self.api, self.kubeconfig, self.namespace = api, kubeconfig, namespace
        self.path = f"{APPLICATIONS}/{namespace}"
        self.repository = folder / "repository"
        self.repository.mkdir()
        self.git("init", "--initial-branch=main")
        self.revision = ""
        self.objects: list[Json] = []  # what the commit renders to, less its hooks
        self.source: Json = {"repoURL": str(self.repository), "path": "app"}
        self.spec: Json = {}  # This is the rest of the Application, such as its `syncPolicy`.
        self.ignored: Callable[[Json], Json] = lambda obj: obj  # This stands in for RespectIgnoreDifferences.

    def answer(self, request: Seen) -> Answer:
        return 200, b"ok", {}

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=sandbox", "-c", "user.email=sandbox@example.com", "-c", "commit.gpgsign=false"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.repository, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files: Mapping[str, str], objects: list[Json] | None = None) -> None:
        for name, text in files.items():
            (self.repository / "app" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / "app" / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Change the workload")
        self.revision = self.git("rev-parse", "HEAD")
        self.objects = objects or [obj for text in files.values() for obj in yaml.safe_load_all(text)]

    def kubectl(self, *arguments: str, objects: list[Json], name: str = "kubectl") -> subprocess.CompletedProcess[str]:
        """Runs kubectl under a name, which is the field manager of a command that sets none."""
        cache = self.kubeconfig.with_name("cache")
        command = [name, f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}", f"--namespace={self.namespace}"]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        done = subprocess.run(
            [*command, *arguments, "-f", "-"], executable="kubectl", input=manifest, capture_output=True, text=True
        )
        if done.returncode and arguments[0] != "diff":
            raise RuntimeError(done.stderr)
        return done

    def tracked(self) -> list[Json]:
        def marked(obj: Json) -> Json:
            identity = self._identity(obj)
            mark = f"{self.namespace}:{identity['group']}/{obj['kind']}:{self.namespace}/{identity['name']}"
            annotations = {**(obj["metadata"].get("annotations") or {}), "argocd.argoproj.io/tracking-id": mark}
            return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}

        return list(map(marked, self.objects))

    def apply(self) -> None:
        objects = list(map(self.ignored, self.tracked()))
        if managed := self.spec.get("syncPolicy", {}).get("managedNamespaceMetadata"):
            annotations = {**managed.get("annotations", {}), "argocd.argoproj.io/sync-options": "ServerSideApply=true"}
            metadata = {**managed, "name": self.namespace, "annotations": annotations}
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata, "spec": {}}
            self.kubectl(*_SERVER_SIDE_APPLY, objects=[namespace])
        if "ServerSideApply=true" in self._options:
            self.kubectl(*_SERVER_SIDE_APPLY, objects=objects)
            return
        if rbac := [obj for obj in objects if obj["apiVersion"] == "rbac.authorization.k8s.io/v1"]:
            placed = [{**obj, "metadata": {"namespace": self.namespace, **obj["metadata"]}} for obj in rbac]
            self.kubectl("auth", "reconcile", objects=placed, name=CONTROLLER)
        self.kubectl("apply", "--field-manager=argocd-controller", objects=objects)

    def create(self) -> None:
        """Makes the Application as it is before any sync, or brings it up to date with the commit."""
        source = {**self.source, "targetRevision": self.revision}
        spec = {"project": "default", "source": source, "destination": self._destination, **self.spec}
        head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": self.namespace}}
        old = self.api.get(self.path)
        status = {**(old or {}).get("status", {}), **self._comparison("OutOfSync")}
        if old:
            self.api.put(self.path, {**old, "spec": spec, "status": status})
        else:
            self.api.post(APPLICATIONS, {**head, "spec": spec, "status": status})

    def sync(self, *, at_once: bool = False) -> None:
        """Starts in the next whole second unless `at_once`, so that without a baseline all else is seen to be older."""
        self.create()
        if not at_once:
            time.sleep(1.01 - time.time() % 1)
        started = time.time()
        self.apply()
        self._record_sync(started, time.time())
        for obj in self.objects:
            if obj["kind"] == "Deployment":
                self.roll_out(obj["metadata"]["name"])

    def report(self, started: float) -> None:
        """Writes a new Application that has had one sync, and leaves its objects alone."""
        self.api.delete(self.path)
        self.create()
        self._record_sync(started, started)

    def _record_sync(self, started: float, finished: float) -> None:
        application = self.api.get(self.path)
        history = application["status"].get("history", [])
        synced = {"revision": self.revision, "source": application["spec"]["source"]}
        sync = {**synced, "syncStrategy": {"apply": {}}, **({"syncOptions": self._options} if self._options else {})}
        outcome = {"hookPhase": "Running", "message": "configured", "status": "Synced", "syncPhase": "Sync"}
        times = {"deployStartedAt": stamp(started), "deployedAt": stamp(finished)}
        application["status"].update(
            self._comparison("Synced"),
            history=[*history, {**synced, **times, "id": len(history), "initiatedBy": {}}],
            operationState={
                "phase": "Succeeded",
                "message": "successfully synced (all tasks run)",
                "startedAt": stamp(started),
                "finishedAt": stamp(finished),
                "operation": {"initiatedBy": {}, "retry": {}, "sync": sync},
                "syncResult": {**synced, "resources": [{**self._listed(obj), **outcome} for obj in self.objects]},
            },
        )
        self.api.put(f"{self.path}?fieldManager={CONTROLLER}", application)

    def _comparison(self, state: str) -> Json:
        compared = {"destination": self._destination, "source": {**self.source, "targetRevision": self.revision}}
        rows = [{key: value for key, value in self._listed(obj).items() if value} for obj in self.objects]
        return {
            "sync": {"status": state, "revision": self.revision, "comparedTo": compared},
            "health": {"status": "Healthy", "lastTransitionTime": _LONG_AGO},
            "reconciledAt": stamp(time.time()),
            "resources": [{**row, "status": state} for row in rows],
        }

    def _listed(self, obj: Json) -> Json:
        return {**self._identity(obj), "version": obj["apiVersion"].rpartition("/")[2]}

    @property
    def _options(self) -> list[str]:
        return list(self.spec.get("syncPolicy", {}).get("syncOptions", []))

    def roll_out(self, name: str) -> None:
        path = f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{name}"
        deployment = self.api.get(path)
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        times = {"status": "True", "lastTransitionTime": _LONG_AGO, "lastUpdateTime": _LONG_AGO}
        status = {
            **dict.fromkeys(counts, deployment["spec"]["replicas"]),
            "observedGeneration": deployment["metadata"]["generation"],
            "conditions": [{"type": kind, **times} for kind in ("Available", "Progressing")],
        }
        self.api.patch(f"{path}/status", {"status": status})

    def contract(self, **fields: Any) -> Json:
        """With no proving period, since nobody waits a day here."""
        allow = [
            "short_proving_period",
            *fields.pop("allow", ()),
            *["no_ready_checks"] * ("ready_checks" not in fields),
        ]
        return {
            "version": 2,
            "application": self.namespace,
            "project": "default",
            "destination": self._destination,
            "cluster_uid": self.api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"],
            "repo_url": str(self.repository),
            "source_path": "app",
            "revision": self.revision,
            "tracking_method": "annotation",
            "controller_version": VERSION,
            "health_url": f"{self.url}/healthz",
            "minimum_proving_seconds": 0,
            "maximum_observation_age_seconds": 300,
            "allow": allow,
            "resources": list(map(self._identity, self.objects)),
            "hooks": [],
            "ready_checks": [],
            **fields,
        }

    @property
    def _destination(self) -> Json:
        return {"server": "https://kubernetes.default.svc", "namespace": self.namespace}

    def _identity(self, obj: Json) -> Json:
        namespace = "" if obj["kind"] in _CLUSTER_SCOPED else obj["metadata"].get("namespace", self.namespace)
        group = obj["apiVersion"].rpartition("/")[0]
        return {"group": group, "kind": obj["kind"], "namespace": namespace, "name": obj["metadata"]["name"]}
