"""Both packs against the real API server's admission, control by control, on random pods."""

import json
import random
import re
from collections import Counter, defaultdict

import pytest

from tests.support.audits import audit, obj

CONTROLS = {
    "hostProcess": "WINDOWS_HOST_PROCESS",
    "host namespaces": "HOST_NAMESPACES",
    "privileged": "PRIVILEGED",
    "non-default capabilities": "CAPABILITIES",
    "unrestricted capabilities": "CAPABILITIES",
    "hostPath volumes": "HOST_PATH_VOLUMES",
    "restricted volume types": "RESTRICTED_VOLUMES",
    "hostPort": "HOST_PORTS",
    "probe or lifecycle host": "HOST_PROBES_AND_HOST_LIFECYCLE",
    "forbidden AppArmor profile": "APP_ARMOR_PROFILE",
    "forbidden AppArmor profiles": "APP_ARMOR_PROFILE",
    "seLinuxOptions": "SE_LINUX_OPTIONS",
    "procMount": "PROC_MOUNT",
    "seccompProfile": "SECCOMP_PROFILE",
    "forbidden sysctls": "SYSCTLS",
    "allowPrivilegeEscalation != false": "ALLOW_PRIVILEGE_ESCALATION",
    "runAsNonRoot != true": "RUN_AS_NON_ROOT",
    "runAsUser=0": "RUN_AS_USER",
}
VOLUMES = [
    {}, {"emptyDir": {}}, {"secret": {"secretName": "a"}}, {"hostPath": {"path": "/"}}, {"hostPath": None},
    {"nfs": {"server": "a", "path": "/"}}, {"csi": {"driver": "a"}}, {"gitRepo": {"repository": "a"}},
]  # fmt: skip


def random_pod(rng, number):
    def rarely(**choices):
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.06}

    def mostly(**fields):
        return {key: value for key, value in fields.items() if rng.random() < 0.9}

    def shared():
        return rarely(
            runAsNonRoot=[True, False, None],
            runAsUser=[0, 1000],
            seccompProfile=[
                {"type": "Unconfined"},
                {"type": "RuntimeDefault"},
                {"type": "Localhost", "localhostProfile": "a"},
            ],
            appArmorProfile=[{"type": "Unconfined"}, {"type": "RuntimeDefault"}],
            seLinuxOptions=[
                {"type": "spc_t"},
                {"type": "container_engine_t"},
                {"user": "a"},
                {"role": "a"},
                {"level": "s0"},
                {"type": ""},
            ],
            windowsOptions=[{"hostProcess": True}, {"hostProcess": False}],
        )

    def container(name):
        handlers = [{kind: {"port": 80, "host": host}} for kind in ("httpGet", "tcpSocket") for host in ("", "a")]
        capabilities = {
            **mostly(drop=["ALL"]),
            **rarely(drop=[["all"], []], add=[["NET_BIND_SERVICE"], ["CHOWN"], ["CAP_CHOWN"], ["SYS_ADMIN"]]),
        }
        context = {**mostly(allowPrivilegeEscalation=False, capabilities=capabilities), **shared()}
        context.update(
            rarely(privileged=[True, False], allowPrivilegeEscalation=[True], procMount=["Default", "Unmasked"])
        )
        context.update(
            {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} if rng.random() < 0.3 else {}
        )
        ports = [
            [{"containerPort": 80}],
            [{"containerPort": 80, "hostPort": 80}],
            [{"containerPort": 80, "hostPort": 0}],
        ]
        hooks = [{hook: handler} for hook in ("postStart", "preStop") for handler in handlers]
        probes = rarely(livenessProbe=handlers, readinessProbe=handlers, startupProbe=handlers, lifecycle=hooks)
        return {
            "name": name,
            "image": "a",
            "securityContext": context,
            **rarely(ports=ports),
            **({"ports": ports[0]} if rng.random() < 0.2 else {}),
            **probes,
        }

    sysctls = ["net.ipv4.tcp_rmem", "kernel.shm_rmid_forced", "net/ipv4/tcp_syncookies", "kernel.msgmax"]
    context = {**mostly(runAsNonRoot=True, seccompProfile={"type": "RuntimeDefault"}), **shared()}
    spec = {
        "containers": [container(name) for name in "ab"[: rng.randint(1, 2)]],
        "initContainers": [{**container("init"), "restartPolicy": "Always"}] * (rng.random() < 0.3),
        "securityContext": {**context, **rarely(sysctls=[[{"name": name, "value": "1"}] for name in sysctls])},
        "volumes": [{"name": "v", **rng.choice(VOLUMES)}] * (rng.random() < 0.3),
        **rarely(
            hostNetwork=[True, False],
            hostPID=[True],
            hostIPC=[True],
            hostUsers=[False],
            os=[{"name": "windows"}, {"name": "linux"}],
        ),
    }
    annotations = rarely(
        **{
            "container.apparmor.security.beta.kubernetes.io/a": ["", "runtime/default", "localhost/a", "unconfined"],
            "seccomp.security.alpha.kubernetes.io/pod": ["unconfined"],
        }
    )
    return obj("Pod", f"pod-{number}", metadata={"annotations": annotations}, spec=spec)


@pytest.mark.parametrize(("level", "version"), [("baseline", "1.34"), ("restricted", "1.34"), ("baseline", "1.26")])
def test_the_pack_agrees_with_admission(new_namespace, tmp_path, level, version):
    labels = {"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": f"v{version}"}
    ns, rng = new_namespace(**labels), random.Random(13)
    ns.api.post(f"{ns.core}/serviceaccounts", {"metadata": {"name": "default"}})
    pods, theirs = [random_pod(rng, number) for number in range(1000)], {}
    for pod in pods:
        answer = ns.api.pool.request("POST", f"{ns.api.url}{ns.core}/pods?dryRun=All", json=pod)
        if answer.status != 422:  # an invalid pod never gets as far as admission
            reasons = answer.json()["message"].partition(f':v{version}": ')[2] if answer.status != 201 else ""
            theirs[pod["metadata"]["name"]] = {
                f"PSS_{CONTROLS[name]}" for name in re.sub(r" \([^()]*\)", "", reasons).split(", ") if name
            }

    ours = defaultdict(set)
    audit(*pods, packs=[f"pss-{level}"], kubernetes_version=version, reports={"json": str(tmp_path / "report")})
    for finding in json.loads((tmp_path / "report").read_text())["findings"]:
        ours[finding["name"]].add(finding["code"])
    assert {name: (ours[name], verdict) for name, verdict in theirs.items() if ours[name] != verdict} == {}
    tally = Counter(code for verdict in theirs.values() for code in verdict or ["admitted"])
    assert len(theirs) >= 500
    assert tally["admitted"] > 50
    assert len(tally) >= {"baseline": 12, "restricted": 15}[level] - (version < "1.34"), tally
    print(f"{len(theirs)} pods, {tally}")
