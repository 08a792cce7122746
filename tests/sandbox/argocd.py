"""Does by hand what Argo CD would: syncs a git repository with the real kubectl, and writes the Application."""

from __future__ import annotations

import json
import math
import subprocess
import time
from collections.abc import Mapping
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
_CLUSTER_SCOPED = ("ClusterRole", "Namespace", "CustomResourceDefinition")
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
        self.git("init")
        self.revision = ""
        self.objects: list[Json] = []  # what the commit renders to, less its hooks
        self.source: Json = {"repoURL": str(self.repository), "path": "app"}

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

    def kubectl(self, *arguments: str, objects: list[Json]) -> subprocess.CompletedProcess[str]:
        cache = self.kubeconfig.with_name("cache")
        command = [
            "kubectl",
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={cache}",
            f"--namespace={self.namespace}",
        ]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        done = subprocess.run([*command, *arguments, "-f", "-"], input=manifest, capture_output=True, text=True)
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
        self.kubectl("apply", "--field-manager=argocd-controller", objects=self.tracked())

    def sync(self) -> None:
        started = math.ceil(time.time())  # Kubernetes keeps whole seconds, and what ran before must be older
        time.sleep(started - time.time() + 0.01)
        self.apply()
        self.report(started)
        for obj in self.objects:
            if obj["kind"] == "Deployment":
                self.roll_out(obj["metadata"]["name"])

    def report(self, started: float) -> None:
        source = {**self.source, "targetRevision": self.revision}
        state = {"phase": "Succeeded", "startedAt": stamp(started), "finishedAt": stamp(started)}
        status = {
            "sync": {"status": "Synced", "revision": self.revision},
            "health": {"status": "Healthy"},
            "reconciledAt": stamp(time.time()),
            "operationState": {
                **state,
                "operation": {"sync": {"revision": self.revision, "syncStrategy": {"apply": {}}}},
            },
            "resources": [{**self._identity(obj), "status": "Synced"} for obj in self.objects],
        }
        head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": self.namespace}}
        spec = {"project": "default", "source": source, "destination": self._destination}
        self.api.delete(self.path)
        self.api.post(APPLICATIONS, {**head, "spec": spec, "status": status})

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
