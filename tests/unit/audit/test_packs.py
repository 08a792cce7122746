import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.audit.packs.catalogue import PACKS, load_packs
from tests.support.audits import audit, codes, deployment, obj

SAFE = {
    "image": "web@sha256:0",
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    },
    "resources": {"limits": {"cpu": 1, "memory": "1Gi"}},
    "readinessProbe": {},
    "livenessProbe": {},
}
SAFE_POD = {"securityContext": {"runAsNonRoot": True}, "topologySpreadConstraints": [{}]}
RBAC = "rbac.authorization.k8s.io/v1"


def good(container=None, pod=None, **spec):
    return deployment(
        container={**SAFE, **(container or {})}, pod={**SAFE_POD, **(pod or {})}, **{"replicas": 2, **spec}
    )


def context(**fields):
    return good({"securityContext": {**SAFE["securityContext"], **fields}})


def service(selector, name="web", namespace=None, **spec):
    return obj(
        "Service",
        name,
        metadata={"namespace": namespace, "labels": {"app": name}},
        spec={"selector": selector, "ports": [{"name": "http", "port": 80}], **spec},
    )


def budget(**spec):
    return obj(
        "PodDisruptionBudget", api_version="policy/v1", spec={"selector": {"matchLabels": {"app": "web"}}, **spec}
    )


def ingress(backend, **port):
    paths = [{"backend": {"resource": {}}}, {"backend": {"service": {"name": backend, "port": port}}}]
    return obj(
        "Ingress", api_version="networking.k8s.io/v1", spec={"rules": [{"host": "a"}, {"http": {"paths": paths}}]}
    )


def using(source, **reference):
    return deployment(
        container={
            "env": [
                {"name": "A", "value": ""},
                {"name": "B", "valueFrom": {source: {"name": "a", "key": "k", **reference}}},
            ]
        }
    )


AUTOSCALER = obj("HorizontalPodAutoscaler", spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}})
WEB = service({"app": "web"})


def monitor(**spec):
    return obj("ServiceMonitor", spec={"selector": {"matchLabels": {"app": "web"}}, **spec})


def policy(selector):
    return obj("NetworkPolicy", api_version="networking.k8s.io/v1", spec={"podSelector": selector})


def test_every_rule_says_how_to_fix_it():
    assert all(rule.fix for name in PACKS for rule in load_packs([name]).rules)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([good()], ""),
        ([context(privileged=True)], "PRIVILEGED_CONTAINER"),
        ([context(allowPrivilegeEscalation=None)], "PRIVILEGE_ESCALATION"),
        ([context(runAsNonRoot=False)], "RUNS_AS_ROOT"),
        ([context(runAsUser=0)], "RUNS_AS_ROOT"),
        ([good(pod={"securityContext": {"runAsUser": 1000}})], ""),
        ([context(readOnlyRootFilesystem="true")], "WRITABLE_ROOT_FILESYSTEM"),
        ([context(capabilities={"drop": ["ALL"], "add": ["SYS_ADMIN"]})], "EXCESS_CAPABILITIES"),
        ([good(pod={"hostPID": True})], "HOST_ACCESS"),
        ([good({"resources": {"limits": {"memory": "1Gi"}}})], "CPU_LIMIT_UNSET RESOURCES_UNSET"),
        ([good({"resources": {"limits": {"cpu": 1, "memory": "1GB"}}})], "QUANTITY_INVALID"),
        ([good({"image": "registry:5000/web"})], "IMAGE_UNPINNED"),
        ([good({"image": "web:latest", "imagePullPolicy": "Never"})], "IMAGE_UNPINNED PULL_POLICY_STALE"),
        ([good({"livenessProbe": None})], "PROBES_MISSING"),
        ([good(replicas=None)], "SINGLE_REPLICA"),
        ([good(replicas=None), AUTOSCALER], ""),
        ([good(pod={"topologySpreadConstraints": []})], "REPLICAS_NOT_SPREAD"),
        ([obj("Role", api_version=RBAC, rules=[{"verbs": ["*"]}])], "RBAC_WILDCARD"),
        ([obj("RoleBinding", api_version=RBAC, roleRef={"name": "cluster-admin"})], "RBAC_CLUSTER_ADMIN"),
        ([good({"env": [{"name": "DB_PASSWORD", "value": "x"}]})], "SECRET_IN_ENV"),
        ([good({"env": [{"name": "TOKEN", "value": "$(OTHER)"}, {"name": "TOKEN_FILE", "value": "/t"}]})], ""),
        ([good({"env": [{"name": "A"}, {"name": "A"}]})], "ENV_REPEATED"),
        (
            [good(selector={"matchLabels": {"app": "other"}}), {**good(), **obj("Deployment", "other", "apps/v1")}],
            "SELECTOR_MISMATCH",
        ),
        (
            [
                obj("Ingress", api_version="networking.k8s.io/v1beta1"),
                obj("PodDisruptionBudget", api_version="policy/v1beta1"),
            ],
            "API_VERSION_REMOVED",
        ),
        ([service({}, type="NodePort")], "NODE_PORT_SERVICE"),
    ],
)
def test_best_practices(objects, expected):
    assert codes(audit(*objects, packs=["best-practices"])) == expected.split()


ROLLOUT = {**deployment(), "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
STATEFUL = {**deployment(), "kind": "StatefulSet"}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([deployment(), WEB], ""),
        ([deployment(), service({"app": "web", "tier": "x"})], "SERVICE_SELECTS_NOTHING"),
        ([deployment(), service({"app": "web"}, namespace="other")], "SERVICE_SELECTS_NOTHING"),
        ([deployment(), service({"app": "web"}, namespace="default")], ""),
        (
            [service(None), service({"a": "b"}, type="ExternalName"), {**WEB, "apiVersion": "serving.knative.dev/v1"}],
            "",
        ),
        ([ROLLOUT, WEB], ""),
        ([STATEFUL, service({"statefulset.kubernetes.io/pod-name": "web-0"})], ""),
        ([deployment(), WEB, ingress("web", number=80), ingress("web", name="http")], ""),
        ([deployment(), WEB, ingress("web", number=81)], "INGRESS_BACKEND_MISSING"),
        ([ingress("web", number=80)], "INGRESS_BACKEND_MISSING"),
        ([AUTOSCALER], "AUTOSCALER_TARGET_MISSING"),
        ([AUTOSCALER, deployment(replicas=1)], "AUTOSCALED_REPLICAS_SET"),
        ([deployment(), budget(maxUnavailable=1)], ""),
        ([deployment(), budget(maxUnavailable="0%")], "DISRUPTION_BUDGET_BLOCKS_EVICTION"),
        ([deployment(), budget(minAvailable=1)], "DISRUPTION_BUDGET_BLOCKS_EVICTION"),
        ([deployment(), deployment("b", {"app": "web"}), budget(minAvailable=1)], ""),
        ([deployment(), AUTOSCALER, budget(minAvailable=1)], ""),
        ([deployment(replicas=3), budget(minAvailable="67%")], "DISRUPTION_BUDGET_BLOCKS_EVICTION"),
        ([deployment(replicas=3), budget(minAvailable="66%")], ""),
        ([budget(minAvailable=1)], "DISRUPTION_BUDGET_SELECTS_NOTHING"),
        ([deployment(), policy({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["db"]}]})], ""),
        ([deployment(), policy({"matchLabel": {"app": "web"}})], "NETWORK_POLICY_SELECTS_NOTHING"),
        ([deployment(pod={"serviceAccountName": "a"})], "SERVICE_ACCOUNT_MISSING"),
        ([deployment(pod={"serviceAccountName": "a"}), obj("ServiceAccount")], ""),
        ([using("configMapKeyRef")], "CONFIG_MAP_MISSING"),
        ([using("configMapKeyRef"), obj("ConfigMap", data={"other": ""})], "CONFIG_MAP_MISSING"),
        ([using("configMapKeyRef"), obj("ConfigMap", data={"k": ""})], ""),
        ([using("configMapKeyRef", optional=True), using("secretKeyRef", optional=True)], ""),
        ([using("secretKeyRef")], "SECRET_MISSING"),
        ([using("secretKeyRef"), obj("ExternalSecret")], ""),
        ([using("secretKeyRef"), obj("Secret", data={"other": ""})], "SECRET_KEY_MISSING"),
        ([using("secretKeyRef"), obj("Secret", stringData={"k": ""})], ""),
        ([service(None, namespace="other"), monitor()], "SERVICE_MONITOR_SELECTS_NOTHING"),
        (
            [
                service(None, namespace="other"),
                monitor(namespaceSelector={"matchNames": ["other"]}),
                monitor(namespaceSelector={"any": True}),
            ],
            "",
        ),
    ],
)
def test_references(objects, expected):
    assert codes(audit(*objects, packs=["references"]), "error", "warning") == expected.split()


def test_coverage_by_budgets_and_network_policies():
    assert codes(audit(deployment(replicas=2), packs=["references"])) == [
        "DISRUPTION_BUDGET_MISSING",
        "NETWORK_POLICY_MISSING",
    ]
    assert (
        codes(audit(deployment(replicas=2), budget(selector={}, maxUnavailable=1), policy({}), packs=["references"]))
        == []
    )


def test_a_custom_kind_can_be_declared_to_make_pods():
    cluster = obj("Cluster", api_version="db.example.com/v1", spec={"inherited": {"app": "web"}})
    objects = cluster, service({"app": "web", "role": "primary"})
    assert codes(audit(*objects, packs=["references"])) == ["SERVICE_SELECTS_NOTHING"]
    declared = {"group": "db.example.com", "kind": "Cluster", "labels": "spec.inherited", "adds_labels": {"role": "*"}}
    assert codes(audit(*objects, packs=["references", "pss-baseline"], workloads=[declared])) == []


@pytest.mark.parametrize(
    ("kind", "api_version", "where"),
    [
        ("Pod", "v1", ""),
        ("PodTemplate", "v1", "template"),
        ("ReplicationController", "v1", "spec.template"),
        ("DaemonSet", "apps/v1", "spec.template"),
        ("CronJob", "batch/v1", "spec.jobTemplate.spec.template"),
    ],
)
def test_pod_security_finds_each_workloads_pod(kind, api_version, where):
    fields = {
        "spec": {
            "containers": [{}],
            "ephemeralContainers": [{"name": "debug", "securityContext": {"privileged": True}}],
        }
    }
    for key in reversed(where.split(".") if where else ()):
        fields = {key: fields}
    (finding,) = audit(obj(kind, api_version=api_version, **fields), packs=["pss-baseline"])["findings"]
    assert (finding["container"], finding["path"]) == (
        "debug",
        f"{where}.spec.ephemeralContainers[0].securityContext.privileged".lstrip("."),
    )


def test_what_kubernetes_would_refuse_is_no_pass():
    windows = {"securityContext": {"windowsOptions": {"hostProcess": True}}}
    for broken, code in (
        (obj("Deployment", api_version="apps/v1", spec={"containers": []}), "PSS_POD_MALFORMED"),
        (deployment(container={"securityContext": [{"privileged": True}]}), "PSS_PRIVILEGED"),
        (deployment(container={"securityContext": {"privileged": "false"}}), "PSS_PRIVILEGED"),
        (deployment(container=windows), "PSS_WINDOWS_HOST_PROCESS"),
        ({**deployment(), "kind": "deployment"}, "NOT_AN_OBJECT"),
        ({**deployment(), "kind": "Deploymnet"}, "NOT_AN_OBJECT"),
        ({**deployment(), "apiVersion": "apps.k8s.io/v1"}, "NOT_AN_OBJECT"),
        ({**deployment(), "items": []}, "INPUT_AMBIGUOUS"),
        ({**deployment(), "apiVersion": "v1"}, "NOT_AN_OBJECT"),
        ({"apiVersion": "v1", "Kind": "Pod"}, "NOT_AN_OBJECT"),
    ):
        assert code in codes(audit(broken, packs=["pss-baseline"]), "error")
