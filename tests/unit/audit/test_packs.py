import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.audit.packs.catalogue import PACKS, load_packs
from tests.support.audits import audit, codes, deployment, obj, write_files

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
    assert all(rule.fix for name in PACKS for rule in load_packs([name], "1.34").rules)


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


def sysctl(name):
    return {"pod": {"securityContext": {"sysctls": [{"name": name, "value": "1"}]}}}


def in_own_users(**context):
    return {"pod": {"hostUsers": False}, "container": {"securityContext": context}}


@pytest.mark.parametrize(
    ("code", "parts", "refused_in", "allowed_in"),
    [
        ("SYSCTLS", sysctl("net.ipv4.ip_local_reserved_ports"), "1.26", "1.27"),
        ("SYSCTLS", sysctl("net.ipv4.tcp_keepalive_time"), "1.28", "1.29"),
        ("SYSCTLS", sysctl("net.ipv4.tcp_rmem"), "1.31", "1.32"),
        ("SYSCTLS", sysctl("net.ipv4.tcp_notsent_lowat"), "1.36", "1.37"),
        ("SE_LINUX_OPTIONS", in_own_users(seLinuxOptions={"type": "container_engine_t"}), "1.30", "1.31"),
        (
            "HOST_PROBES_AND_HOST_LIFECYCLE",
            {"container": {"livenessProbe": {"httpGet": {"host": "a"}}}},
            "1.34",
            "1.33",
        ),
        ("PROC_MOUNT", in_own_users(procMount="Unmasked"), "1.34", "1.35"),
        ("RUN_AS_USER", in_own_users(runAsUser=0), "1.34", "1.35"),
        ("RUN_AS_NON_ROOT", in_own_users(runAsNonRoot=False), "1.34", "1.35"),
    ],
)
def test_pod_security_follows_the_version(code, parts, refused_in, allowed_in):
    pack = "pss-restricted" if code.startswith("RUN_AS") else "pss-baseline"
    for version, is_refused in ((refused_in, True), (allowed_in, False)):
        result = audit(deployment(**parts), packs=[pack], kubernetes_version=version)
        assert (f"PSS_{code}" in codes(result)) == is_refused


def test_the_restricted_level_never_allows_another_proc_mount():
    pod = deployment(**in_own_users(procMount="Unmasked"))
    assert "PSS_PROC_MOUNT" in codes(audit(pod, packs=["pss-restricted"], kubernetes_version="1.35"))


@pytest.mark.parametrize(("value", "is_found"), [("no", False), ("True", False), ("notasecret", True)])
def test_a_switch_is_no_secret(value, is_found):
    pod = deployment(container={"env": [{"name": "ALLOW_EMPTY_PASSWORD", "value": value}]})
    assert ("SECRET_IN_ENV" in codes(audit(pod, packs=["best-practices"]))) == is_found


@pytest.mark.parametrize(
    ("entry", "is_missing"),
    [
        ({"name": "db"}, False),
        ({"name": "db", "namespace": "other", "namespace_selector": "team=shop"}, False),
        ({"name": "db", "namespace": "other"}, True),
        ({"name": "db", "kind": "ConfigMap"}, True),
    ],
)
def test_a_secret_that_the_sync_writes_is_not_missing(entry, is_missing, tmp_path):
    pod = deployment(container={"envFrom": [{"secretRef": {"name": "db"}}]}, metadata={"namespace": "shop"})
    write_files(tmp_path, {"team.yml": {"version": 1, "secrets": [{**entry, "path": "db"}]}, "broken.yml": "["})
    for synced in ({"synced_secrets": [entry]}, {"synced_files": ["*.yml"], "chdir": str(tmp_path)}):
        result = audit(pod, packs=["references"], synced_namespace="shop", **synced)
        assert ("SECRET_MISSING" in codes(result)) == is_missing


@pytest.mark.parametrize("app", ["web", "other"])
@pytest.mark.parametrize("field", ["endpointSelector", "podSelector", "workloadSelector"])
def test_a_custom_kinds_selector_is_found_under_its_own_name(field, app):
    selector = {"labels" if field == "workloadSelector" else "matchLabels": {"app": app}}
    policy = obj("Policy", api_version="example.com/v1", spec={field: selector})
    rules = "[{code: C, match: {workload: true}, expect: [{related: {kind: Policy, selects: pod}}]}]"
    assert codes(audit(deployment(), policy, rules=rules)) == ([] if app == "web" else ["C"])
