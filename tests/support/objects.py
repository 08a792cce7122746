"""Puts fixtures into the real cluster, and reads it back."""

import base64

from tests.sandbox.processes import wait_until

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
TUNNEL_VERSION = "cloudflare-tunnel-operator.beezlabs.app/v1alpha1"
RBAC = "rbac.authorization.k8s.io"


class Namespace:
    def __init__(self, api, name, **labels):
        self.api, self.name = api, name
        self.core = f"/api/v1/namespaces/{name}"
        self.secrets = f"{self.core}/secrets"
        self.kms_secrets = f"/apis/secrets.lux.network/v1alpha1/namespaces/{name}/kmssecrets"
        self.tunnels = f"/apis/{TUNNEL_VERSION}/namespaces/{name}/cloudflaretunnels"
        self.deployments = f"/apis/apps/v1/namespaces/{name}/deployments"
        self.budgets = f"/apis/policy/v1/namespaces/{name}/poddisruptionbudgets"
        api.post("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def secret(self, name):
        return self.api.get(f"{self.secrets}/{name}")

    def data(self, name):
        secret = self.secret(name)
        return secret and {key: base64.b64decode(value) for key, value in secret.get("data", {}).items()}

    def add_secret(self, name, values, metadata=None, **fields):
        data = {key: base64.b64encode(value).decode() for key, value in values.items()}
        return self.api.post(self.secrets, {"metadata": {"name": name, **(metadata or {})}, "data": data, **fields})

    def add_kms_secret(self, name, host_api, *, scope=None, target=None, labels=None, **spec):
        """By default it syncs the path of its own name, in env dev, to the Secret of its own name."""
        spec = {
            "hostAPI": host_api,
            "authentication": {
                "universalAuth": {"secretsScope": {"envSlug": "dev", "secretsPath": name, **(scope or {})}}
            },
            "managedSecretReference": {"secretName": name, **(target or {})},
            **spec,
        }
        head = {"apiVersion": "secrets.lux.network/v1alpha1", "kind": "KMSSecret"}
        return self.api.post(self.kms_secrets, {**head, "metadata": {"name": name, "labels": labels}, "spec": spec})

    def add_service(self, name="web", **spec):
        ports = [{"name": "http", "port": 80, "targetPort": 8080}]
        return self.api.post(f"{self.core}/services", {"metadata": {"name": name}, "spec": {"ports": ports, **spec}})

    def connector(self, name="shop"):
        """The objects of a tunnel's connector, by kind."""
        paths = {
            "Secret": self.secrets,
            "ConfigMap": f"{self.core}/configmaps",
            "Deployment": self.deployments,
            "PodDisruptionBudget": self.budgets,
        }
        return {kind: obj for kind, path in paths.items() if (obj := self.api.get(f"{path}/{name}-cf-tunnel"))}

    def roll_out(self, name="shop"):
        """Writes the status that the controllers and kubelets would."""
        deployment = self.connector(name)["Deployment"]
        counts = dict.fromkeys(
            ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), deployment["spec"]["replicas"]
        )
        status = {**counts, "observedGeneration": deployment["metadata"]["generation"]}
        self.api.patch(f"{self.deployments}/{name}-cf-tunnel/status", {"status": status})

    def condition(self, name):
        return self.api.get(f"{self.kms_secrets}/{name}")["status"]["conditions"][-1]

    def token(self, *rules):
        """Of a new service account with these rules in this namespace, each (group, resource, verbs)."""
        account = self.api.post(f"{self.core}/serviceaccounts", {"metadata": {"generateName": "job-"}})
        name, base = account["metadata"]["name"], f"/apis/{RBAC}/v1/namespaces/{self.name}"
        rules = [
            {"apiGroups": [group], "resources": [resource], "verbs": verbs.split()} for group, resource, verbs in rules
        ]
        self.api.post(f"{base}/roles", {"metadata": {"name": name}, "rules": rules})
        binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "ServiceAccount", "name": name}]}
        self.api.post(f"{base}/rolebindings", {"metadata": {"name": name}, **binding})
        return self.api.post(f"{self.core}/serviceaccounts/{name}/token", {"spec": {}})["status"]["token"]


def add_open_crd(api, api_version, kind):
    """Installs a CRD that allows any field. Returns the path of its objects, with {} for their namespace."""
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [served]}
    api.post(CRDS, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
    wait_until(lambda: group in str(api.get("/apis")) and plural in str(api.get(f"/apis/{api_version}")), "the kind")
    return f"/apis/{api_version}/namespaces/{{}}/{plural}"


def remove_crd(api, name):
    api.delete(f"{CRDS}/{name}")
    wait_until(lambda: api.get(f"{CRDS}/{name}") is None, f"{name} to go")


def token_of(api, job):
    """Of the account that `prepare` made for it."""
    return api.post(f"/api/v1/namespaces/keelson-system/serviceaccounts/keelson-{job}/token", {"spec": {}})["status"][
        "token"
    ]
