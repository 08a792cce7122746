"""Puts the snapshots that a real Argo CD left behind onto the real API server."""

import json
import re
import shutil
import subprocess
import time
from datetime import datetime, timedelta, timezone

from tests.sandbox.argocd import APPLICATIONS, SETTINGS
from tests.support.audits import SHARED

RECORDINGS = SHARED / "vectors/argocd"
REHEARSAL_RECORDINGS = SHARED / "vectors/argocd-rehearsals"
_TIME = re.compile(r"(?:2026-12-26|2027-01-01)T\d\d:\d\d:\d\dZ")
_SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "generation")


def folder_of(scenario):
    return next(folder / scenario for folder in (RECORDINGS, REHEARSAL_RECORDINGS) if (folder / scenario).exists())


def recorded(scenario, snapshot, name):
    return json.loads((folder_of(scenario) / snapshot / f"{name}.json").read_text())


class Replay:
    """Recorded times are moved so that the first snapshot's objects were made now. `now` runs ahead with them."""

    def __init__(self, adoption, scenario):
        self.adoption, self.api, self.scenario = adoption, adoption.api, scenario
        self.snapshots = sorted(path.name for path in folder_of(scenario).glob("[0-9]-*"))
        self.name = recorded(scenario, self.snapshots[0], "application")["metadata"]["name"]
        shutil.copytree(folder_of(scenario) / "git", adoption.repository, dirs_exist_ok=True)
        adoption.commit({}, [{}])
        self._uids = {}
        application = recorded(scenario, self.snapshots[0], "application")
        self._offset = (
            datetime.now(timezone.utc) - _parse(application["metadata"]["creationTimestamp"]) + timedelta(seconds=30)
        )
        # Where a branch moves, `git/` holds the commit of the last snapshot.
        compared = recorded(scenario, self.snapshots[-1 if scenario == "branch-just-moved" else 0], "application")
        self._pin = (compared["status"]["sync"].get("revisions") or [compared["status"]["sync"]["revision"]])[-1]
        self.namespace = application["metadata"]["namespace"]
        self.now = datetime.now(timezone.utc)
        for name in (self.name, self.namespace):
            if not self.api.get(f"/api/v1/namespaces/{name}"):
                self.api.post("/api/v1/namespaces", {"metadata": {"name": name}})
        self._serve_charts()

    def restore(self, snapshot):
        objects = self._moved(snapshot, "live")
        for obj in sorted(objects, key=lambda obj: obj["kind"] != "CustomResourceDefinition"):
            self._restore(obj)
        settings = self.api.get(SETTINGS)
        self.api.put(SETTINGS, {**settings, "data": self._moved(snapshot, "argocd-cm")})
        application = self._moved(snapshot, "application")
        applications = APPLICATIONS.replace("/argocd/", f"/{self.namespace}/")
        old = self.api.get(f"{applications}/{self.name}")
        if old:
            self.api.put(f"{applications}/{self.name}", {**application, "metadata": old["metadata"]})
        else:
            self.api.post(applications, {**application, "metadata": {"name": self.name}})
        self.now = _parse(max(re.findall(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", json.dumps(application)))) + timedelta(
            seconds=1
        )

    def _moved(self, snapshot, name):
        text = json.dumps(recorded(self.scenario, snapshot, name))
        text = _TIME.sub(lambda found: (_parse(found[0]) + self._offset).strftime("%Y-%m-%dT%H:%M:%SZ"), text)
        text = re.sub(r'file:///srv/git/[^"\\]+', str(self.adoption.repository), text)
        text = re.sub(r"http://127.0.0.1:\d+/charts", self.adoption.url, text)
        return json.loads(text.replace(self._pin, self.adoption.revision))

    def _restore(self, obj):
        path = path_of(self.api, obj)
        if self._uids.setdefault(path, obj["metadata"]["uid"]) != obj["metadata"]["uid"]:
            self._uids[path] = obj["metadata"]["uid"]
            self.api.delete(path)
        restore_object(self.api, obj)

    def _serve_charts(self):
        if self.scenario != "helm-repo-multi":
            return
        folder = self.adoption.repository.parent
        for command in (["package", self.adoption.repository / "app"], ["repo", "index", "."]):
            subprocess.run(["helm", *command], cwd=folder, check=True, capture_output=True)
        self.adoption.intercept = lambda r: (200, (folder / r.path[1:]).read_bytes(), {}) if "." in r.path else None


def restore_object(api, obj):
    """Makes an object what it was, with its field managers."""
    metadata, path = obj["metadata"], path_of(api, obj)
    body = {**obj, "metadata": {key: value for key, value in metadata.items() if key not in _SERVER_SET}}
    if obj["kind"] == "Service":
        body["spec"] = {key: value for key, value in obj["spec"].items() if not key.startswith("clusterIP")}
    live = api.get(path) or api.post(path.rpartition("/")[0], body)
    if obj["kind"] == "CustomResourceDefinition":
        time.sleep(1)  # Its status changes until it is established.
        live = api.get(path)
    body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
    live = api.put(path, body)
    if obj["apiVersion"] == "apps/v1" and "status" in obj:
        status = {**obj["status"], "observedGeneration": live["metadata"]["generation"]}
        live = api.put(f"{path}/status", {**live, "status": status})
    # A write that changes nothing else sets the field managers exactly.
    api.put(path, {**live, "metadata": {**live["metadata"], "managedFields": metadata["managedFields"]}})


def path_of(api, obj):
    root = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
    plural = next(entry["name"] for entry in api.get(root)["resources"] if entry["kind"] == obj["kind"])
    namespace, name = obj["metadata"].get("namespace"), obj["metadata"]["name"]
    return f"{root}/namespaces/{namespace}/{plural}/{name}" if namespace else f"{root}/{plural}/{name}"


def _parse(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
