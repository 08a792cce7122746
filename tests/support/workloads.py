"""Workloads that read the Secret `db`, in the real cluster."""

from tests.sandbox.kubelet import report

OPT_IN = {"secrets.lux.network/auto-reload": "true"}
STALLED = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
USES = {
    "deployments": {"containers": [{"envFrom": [{"secretRef": {"name": "db"}}]}]},
    "statefulsets": {
        "containers": [{"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "USER"}}}]}]
    },
    "daemonsets": {
        "containers": [{}],
        "volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "db"}}]}}],
    },
}


class Workload:
    def __init__(self, ns, name, plural="deployments", annotations=OPT_IN, pod=None, **spec):
        pod = pod or USES[plural]
        pod = {**pod, "containers": [{"name": "app", "image": "app", **pod["containers"][0]}]}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
        collection = f"/apis/apps/v1/namespaces/{ns.name}/{plural}"
        self.api, self.path = ns.api, f"{collection}/{name}"
        self._template = ns.api.post(
            collection, {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
        )["spec"]["template"]

    def restarted(self):
        """Since this was last asked."""
        before, self._template = self._template, self.api.get(self.path)["spec"]["template"]
        return before != self._template

    def report(self, *, healthy):
        report(self.api, self.api.get(self.path), is_healthy=healthy)


def crashing(*names):
    return lambda workload: workload["metadata"]["name"] in names
