"""Corrects Kubernetes' published definitions to what its API server really demands.

The definitions list no choices, and mark too few fields as required and some too many. A test compares these tables
with the real server. Their keys are the definitions' last names.
"""

from __future__ import annotations

from typing import Any

Schema = dict[str, Any]

# The server fills these in, or does without them.
NOT_REQUIRED = {
    "HTTPHeader": "value",
    "RoleRef": "apiGroup",
    "Sysctl": "value",
    "SleepAction": "seconds",
    "PreferredSchedulingTerm": "preference",
    "ControllerRevision": "revision",
    "LimitRangeSpec": "limits",
    "Event": "metadata involvedObject",
}
MAY_BE_EMPTY = {("GroupResource", "group"), ("EndpointSlice", "endpoints")}


ALSO_REQUIRED = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod"), "spec"),
    **dict.fromkeys(("Service", "Ingress", "PersistentVolumeClaim", "PersistentVolume", "IngressClass"), "spec"),
    **dict.fromkeys(("HorizontalPodAutoscaler", "PodTemplateSpec", "JobTemplateSpec", "APIService"), "spec"),
    **dict.fromkeys(("ConfigMapKeySelector", "SecretKeySelector", "ConfigMapEnvSource", "SecretEnvSource"), "name"),
    **dict.fromkeys(("ConfigMapVolumeSource", "ConfigMapProjection", "SecretProjection"), "name"),
    "Container": "image",
    "ExecAction": "command",
    "IngressClassSpec": "controller",
    "IngressServiceBackend": "port",
    "PersistentVolumeSpec": "accessModes capacity",
    "PersistentVolumeClaimSpec": "accessModes resources",
    "ReplicaSetSpec": "template",
    "SecretVolumeSource": "secretName",
    "APIServiceSpec": "version",
}

_PROTOCOLS = "TCP UDP SCTP"
_PROFILES = "RuntimeDefault Localhost Unconfined"
_ACCESS = "ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod"
_EFFECTS = "NoSchedule PreferNoSchedule NoExecute"
_PULL = "Always IfNotPresent Never"
_WEBHOOK = {"failurePolicy": "Ignore Fail", "matchPolicy": "Exact Equivalent", "sideEffects": "None NoneOnDryRun"}
CHOICES = {
    "AppArmorProfile": {"type": _PROFILES},
    "Container": {"imagePullPolicy": _PULL, "terminationMessagePolicy": "File FallbackToLogsOnError"},
    "ContainerPort": {"protocol": _PROTOCOLS},
    "CronJobSpec": {"concurrencyPolicy": "Allow Forbid Replace"},
    "CustomResourceDefinitionSpec": {"scope": "Namespaced Cluster"},
    "DaemonSetUpdateStrategy": {"type": "RollingUpdate OnDelete"},
    "DeploymentStrategy": {"type": "RollingUpdate Recreate"},
    "EndpointPort": {"protocol": _PROTOCOLS},
    "HPAScalingPolicy": {"type": "Pods Percent"},
    "HPAScalingRules": {"selectPolicy": "Max Min Disabled"},
    "HTTPGetAction": {"scheme": "HTTP HTTPS"},
    "HTTPIngressPath": {"pathType": "Exact Prefix ImplementationSpecific"},
    "HostPathVolumeSource": {"type": "DirectoryOrCreate Directory FileOrCreate File Socket CharDevice BlockDevice"},
    "JobSpec": {"completionMode": "NonIndexed Indexed", "podReplacementPolicy": "TerminatingOrFailed Failed"},
    "LabelSelectorRequirement": {"operator": "In NotIn Exists DoesNotExist"},
    "MetricSpec": {"type": "Resource ContainerResource Pods Object External"},
    "MetricTarget": {"type": "Utilization Value AverageValue"},
    "MutatingWebhook": {**_WEBHOOK, "reinvocationPolicy": "Never IfNeeded"},
    "NetworkPolicyPort": {"protocol": _PROTOCOLS},
    "NetworkPolicySpec": {"policyTypes": "Ingress Egress"},
    "NodeSelectorRequirement": {"operator": "In NotIn Exists DoesNotExist Gt Lt"},
    "PersistentVolumeClaimSpec": {"accessModes": _ACCESS, "volumeMode": "Filesystem Block"},
    "PersistentVolumeSpec": {"accessModes": _ACCESS, "persistentVolumeReclaimPolicy": "Retain Delete Recycle"},
    "PodDisruptionBudgetSpec": {"unhealthyPodEvictionPolicy": "IfHealthyBudget AlwaysAllow"},
    "PodOS": {"name": "linux windows"},
    "PodSecurityContext": {"fsGroupChangePolicy": "OnRootMismatch Always"},
    "PodSpec": {
        "dnsPolicy": "ClusterFirst ClusterFirstWithHostNet Default None",
        "preemptionPolicy": "PreemptLowerPriority Never",
        "restartPolicy": "Always OnFailure Never",
    },
    "RoleRef": {"kind": "Role ClusterRole"},
    "SeccompProfile": {"type": _PROFILES},
    "ServicePort": {"protocol": _PROTOCOLS},
    "ServiceSpec": {
        "externalTrafficPolicy": "Cluster Local",
        "internalTrafficPolicy": "Cluster Local",
        "ipFamilies": "IPv4 IPv6",
        "ipFamilyPolicy": "SingleStack PreferDualStack RequireDualStack",
        "sessionAffinity": "None ClientIP",
        "type": "ClusterIP NodePort LoadBalancer ExternalName",
    },
    "StatefulSetSpec": {"podManagementPolicy": "OrderedReady Parallel"},
    "StatefulSetUpdateStrategy": {"type": "RollingUpdate OnDelete Recreate"},
    "StorageClass": {"reclaimPolicy": "Retain Delete", "volumeBindingMode": "Immediate WaitForFirstConsumer"},
    "Subject": {"kind": "User Group ServiceAccount"},
    "Toleration": {"effect": _EFFECTS, "operator": "Equal Exists Gt Lt"},
    "TopologySpreadConstraint": {"whenUnsatisfiable": "DoNotSchedule ScheduleAnyway"},
    "ValidatingWebhook": _WEBHOOK,
    "VolumeMount": {"mountPropagation": "None HostToContainer Bidirectional"},
}

_PORT = {"minimum": 1, "maximum": 65535}
_LABEL = {"format": "dns-label"}
_NOT_NEGATIVE = {"minimum": 0}
_PERCENTAGE = {"format": "percentage"}
_PORT_OR_NAME = {**_PORT, "format": "port-name"}
_LABELS = {"additionalProperties": {"type": ["string", "null"], "format": "label-value"}}
BOUNDS: dict[str, dict[str, Schema]] = {
    "Container": {"name": _LABEL},
    "ContainerPort": {"containerPort": _PORT, "name": {"format": "port-name"}},
    "DeploymentSpec": {"replicas": _NOT_NEGATIVE},
    "HTTPGetAction": {"port": _PORT_OR_NAME},
    "HorizontalPodAutoscalerSpec": {"maxReplicas": {"minimum": 1}},
    "LabelSelector": {"matchLabels": _LABELS},
    "NetworkPolicyPort": {"port": _PORT_OR_NAME},
    "ObjectMeta": {"labels": _LABELS, "namespace": _LABEL},
    "PodDisruptionBudgetSpec": {"minAvailable": _PERCENTAGE, "maxUnavailable": _PERCENTAGE},
    "RollingUpdateDaemonSet": {"maxSurge": _PERCENTAGE, "maxUnavailable": _PERCENTAGE},
    "RollingUpdateDeployment": {"maxSurge": _PERCENTAGE, "maxUnavailable": _PERCENTAGE},
    "ServicePort": {"port": _PORT, "name": _LABEL, "targetPort": {"maximum": 65535, "format": "port-name"}},
    "StatefulSetSpec": {"replicas": _NOT_NEGATIVE},
    "TCPSocketAction": {"port": _PORT_OR_NAME},
    "Volume": {"name": _LABEL},
}


def _has(name: str, schema: Schema | None = None) -> Schema:
    """Matches an object in which the field is set, to a value that fits the schema if there is one."""
    return {"required": [name], "properties": {name: schema or {"not": {"enum": [None, "", []]}}}}


def _is(name: str, *values: object) -> Schema:
    return _has(name, {"enum": list(values)})


def _lacks(*names: str) -> Schema:
    return {"not": {"anyOf": [_has(name) for name in names]}}


def _refuse(message: str, *conditions: Schema) -> Schema:
    """Refuses an object for which all conditions hold. The title is what a finding says of it."""
    return {"not": {"title": message, "type": "object", "allOf": list(conditions)}}


def _one_of(names: str) -> Schema:
    choices = names.split()
    return _refuse(f"needs exactly one of {', '.join(choices)}", {"not": {"oneOf": [_has(name) for name in choices]}})


def _needs(name: str, *, when: str, is_: str) -> Schema:
    return _refuse(f"needs {name}, since its {when} is {is_}", _is(when, is_), _lacks(name))


def _within(path: str, schema: Schema) -> Schema:
    for name in reversed(path.split(".")):
        schema = _has(name, {"type": "object", **schema})
    return schema


_SET_OPERATORS = [
    _refuse("needs values for that operator", _is("operator", "In", "NotIn"), _lacks("values")),
    _refuse("may have no values for that operator", _is("operator", "Exists", "DoesNotExist"), _has("values")),
]
_ALWAYS_RESTARTS = _refuse(
    "needs pods whose restartPolicy is Always", _within("template.spec", _is("restartPolicy", "Never", "OnFailure"))
)
_UNNAMED_PORTS = {"type": "array", "minItems": 2, "not": {"items": _has("name")}}
_METRICS = ("Resource", "ContainerResource", "Pods", "Object", "External")
CONDITIONS: dict[str, list[Schema]] = {
    "ClusterRoleBinding": [
        _refuse(
            "needs a namespace for each ServiceAccount among its subjects",
            _has(
                "subjects", {"not": {"items": {"not": {"allOf": [_is("kind", "ServiceAccount"), _lacks("namespace")]}}}}
            ),
        )
    ],
    "DaemonSetSpec": [_ALWAYS_RESTARTS],
    "DeploymentSpec": [_ALWAYS_RESTARTS],
    "DeploymentStrategy": [
        _refuse("may have no rollingUpdate with Recreate", _is("type", "Recreate"), _has("rollingUpdate"))
    ],
    "DownwardAPIVolumeFile": [_one_of("fieldRef resourceFieldRef")],
    "EnvFromSource": [_one_of("configMapRef secretRef")],
    "EnvVar": [_refuse("has both value and valueFrom", _has("value"), _has("valueFrom"))],
    "EnvVarSource": [_one_of("fieldRef resourceFieldRef configMapKeyRef secretKeyRef fileKeyRef")],
    "HTTPIngressPath": [_needs("path", when="pathType", is_=kind) for kind in ("Exact", "Prefix")],
    "IngressBackend": [_one_of("service resource")],
    "IngressSpec": [_refuse("needs rules or a defaultBackend", _lacks("rules", "defaultBackend"))],
    "JobSpec": [
        _refuse(
            "needs pods whose restartPolicy is Never or OnFailure",
            _within("template.spec", {"not": _is("restartPolicy", "Never", "OnFailure")}),
        )
    ],
    "LabelSelectorRequirement": _SET_OPERATORS,
    "LifecycleHandler": [_one_of("exec httpGet tcpSocket sleep")],
    "MetricSpec": [_needs(kind[0].lower() + kind[1:], when="type", is_=kind) for kind in _METRICS],
    "MetricTarget": [_refuse("needs a value to aim at", _lacks("averageUtilization", "averageValue", "value"))],
    "NetworkPolicyPeer": [_refuse("names no peer", _lacks("podSelector", "namespaceSelector", "ipBlock"))],
    "NodeSelectorRequirement": _SET_OPERATORS,
    "PersistentVolumeClaimSpec": [
        _refuse(
            "needs resources.requests.storage",
            _has("resources"),
            {"not": _within("resources.requests", _has("storage"))},
        )
    ],
    "PodDisruptionBudgetSpec": [
        _refuse("has both minAvailable and maxUnavailable", _has("minAvailable"), _has("maxUnavailable"))
    ],
    "PolicyRule": [
        _refuse(f"needs {name}, or nonResourceURLs", _lacks(name, "nonResourceURLs"))
        for name in ("apiGroups", "resources")
    ],
    "Probe": [_one_of("exec httpGet tcpSocket grpc")],
    "SeccompProfile": [_needs("localhostProfile", when="type", is_="Localhost")],
    "SecurityContext": [
        _refuse(
            "is privileged, but forbids privilege escalation",
            _is("privileged", True),
            _is("allowPrivilegeEscalation", False),
        )
    ],
    "ServiceBackendPort": [_one_of("name number")],
    "ServiceSpec": [
        _needs("externalName", when="type", is_="ExternalName"),
        _refuse(
            "needs ports", _lacks("ports"), {"not": {"anyOf": [_is("type", "ExternalName"), _is("clusterIP", "None")]}}
        ),
        _refuse("needs a name for each of its several ports", _has("ports", _UNNAMED_PORTS)),
        _refuse(
            "may have externalTrafficPolicy only if it is reached from outside",
            _has("externalTrafficPolicy"),
            _lacks("externalIPs"),
            {"not": _is("type", "NodePort", "LoadBalancer", "ExternalName")},
        ),
        _refuse(
            "may have a nodePort only as a NodePort or LoadBalancer",
            _has("ports", {"not": {"items": {"not": _has("nodePort", {"type": "integer", "minimum": 1})}}}),
            {"not": _is("type", "NodePort", "LoadBalancer")},
        ),
    ],
    "StatefulSetSpec": [_ALWAYS_RESTARTS],
    "Toleration": [
        _refuse("needs a key, or the operator Exists", _lacks("key"), {"not": _is("operator", "Exists")}),
        _refuse("may have no value with the operator Exists", _is("operator", "Exists"), _has("value")),
        _refuse(
            "may have tolerationSeconds only with NoExecute",
            _has("tolerationSeconds"),
            {"not": _is("effect", "NoExecute")},
        ),
    ],
    "WebhookClientConfig": [_one_of("url service")],
    "RuleWithOperations": [
        _refuse(f"needs {name}", _lacks(name)) for name in ("operations", "apiGroups", "apiVersions", "resources")
    ],
}
