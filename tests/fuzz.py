"""`make fuzz`: atheris on each parser that we wrote. Whatever the input, only a KeelsonError may come out."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ansible_collections"]):
    from ansible_collections.keelson.cluster.plugins.module_utils.adoption import baseline as adoption_baseline
    from ansible_collections.keelson.cluster.plugins.module_utils.adoption.contract import parse_contract
    from ansible_collections.keelson.cluster.plugins.module_utils.adoption.verify.verdict import verify
    from ansible_collections.keelson.cluster.plugins.module_utils.audit import baseline as audit_baseline
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.inputs.documents import Inputs
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.language.policy import load_policy
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.model.joins import Joins
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.model.subjects import BUILT_IN_WORKLOADS
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.rule_tests import run_rule_tests
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.schema.check import SchemaCheck
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.schema.custom import (
        custom_schemas,
        strict_schema,
    )
    from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
    from ansible_collections.keelson.cluster.plugins.module_utils.kms.templates.template import (
        FUNCTION_NAMES,
        Template,
        render,
    )
    from ansible_collections.keelson.cluster.plugins.module_utils.kms.values.importing import read_env_file
    from ansible_collections.keelson.cluster.plugins.module_utils.kube import kubeconfig
    from ansible_collections.keelson.cluster.plugins.module_utils.manifests.documents import Document
    from ansible_collections.keelson.cluster.plugins.module_utils.manifests.reading import open_lists, read_text
    from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.kubelet import signing_key_id
    from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.audience import parse_audience
    from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.rules import parse_rules
    from ansible_collections.keelson.cluster.plugins.module_utils.zap import store, wire

from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.support.identities import zap_vectors

ADOPTION = json.loads((CHECKOUT / "tests/vectors/adoption.json").read_text())


def frames(data):
    with suppress(KeelsonError):
        wire.decode_hello(data)
    if decoded := wire.decode_reply(data):
        with suppress(KeelsonError):
            store.parse_value(decoded[1], store.Entry("app", "dev", "A"))
        store.parse_list(decoded[1], "app", "dev")


def documents(data):
    return read_text(data.decode(errors="replace"), "input")


def manifests(data):
    for item in documents(data):
        if isinstance(item, Document):
            list(open_lists(item))


def contracts(data):
    for item in documents(data):
        if isinstance(item, Document):
            verify(parse_contract(item.value), ADOPTION["base"]["observation"], datetime.fromisoformat(ADOPTION["now"]))


def contract_samples():
    import yaml

    contract = ADOPTION["base"]["contract"]
    later = {
        **contract,
        "version": 2,
        "allow": ["later_sync"],
        "ignore_differences": [{"kind": "A", "jsonPointers": ["/a"]}],
    }
    return [yaml.safe_dump(document).encode() for document in (contract, later)]


def values(data):
    return [item.value for item in documents(data) if isinstance(item, Document)]


def from_file(read):
    def target(data):
        with tempfile.NamedTemporaryFile(suffix=".yml") as file:
            file.write(data)
            file.flush()
            read(Path(file.name))

    return target


@cache
def schema_check():
    return SchemaCheck("1.34", (), has_variables=True)


def objects(data):
    inputs = Inputs(BUILT_IN_WORKLOADS)
    inputs.add(documents(data), "paths", "")
    schema_check().run(inputs.subjects, Joins(inputs.subjects, "default"))


def rule_paths(data):
    paths = data.decode(errors="replace").splitlines()[:4]
    parse_rules([{"hostname": "a.example.com", "path": path, "service": "http://web"} for path in paths], None)


def kubeconfigs(path):
    for section in ("clusters", "users", "contexts"):
        kubeconfig.entries_of([kubeconfig.read_file(path)], section)


def texts(*samples):
    return lambda: [sample.encode() for sample in samples]


CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: a
  names: {kind: A}
  versions:
    - name: v1
      served: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [a]
          properties:
            a: {type: array, items: {enum: [1], default: 1}}
            b: {type: object, additionalProperties: {anyOf: [{pattern: a}]}}
"""
RULE_TESTS = """\
version: 1
packs: [pss-baseline]
tests:
  - {name: a, objects: [{apiVersion: v1, kind: Pod, spec: {hostPID: true}}], gives: PSS_HOST_NAMESPACES}
"""
ADOPTION_BASELINE = """\
{"version": 2, "salt": "a", "rehearsal_passed": true, "key_check": null,
 "application": {"syncs": 0, "uid": "a", "started_at": null},
 "objects": [{"group": "", "kind": "A", "namespace": "", "name": "a", "uid": "a",
              "content": {}, "taken": [], "applied_by_kubectl": true}]}
"""


def files(pattern):
    return lambda: [path.read_bytes()[:3000] for path in EXAMPLES.glob(pattern)]


TARGETS = {
    "frames": (
        frames,
        lambda: [bytes.fromhex(x["reply_hex"])[4:] for x in zap_vectors("plain")["exchanges"] if x.get("reply_hex")],
    ),
    "templates": (
        lambda data: render([Template.parse("K", data.decode(errors="replace"))], {"a": b'{"b":[1.5,null]}'}, {}),
        lambda: [
            b'{{- (index . "a").Value }}',
            b'{{ $v := fromJson .a }}{{ if eq 1 2 }}{{ else }}{{ printf "%5s" (toJson $v.b) | quote }}{{ end }}',
            *(b'{{ %s 1 "a" (list .a) }}' % name.encode() for name in FUNCTION_NAMES),
        ],
    ),
    "manifests": (
        manifests,
        lambda: [*files("manifests/*")(), json.dumps({"kind": "List", "items": [{"a": 1}]}).encode()],
    ),
    "policies": (lambda data: load_policy("input", documents(data)), files("policies/*")),
    "contracts": (contracts, contract_samples),
    "objects": (objects, lambda: (CHECKOUT / "tests/integration/audit/sound.yml").read_bytes().split(b"\n---\n")),
    "crds": (lambda data: list(map(strict_schema, custom_schemas(values(data)).values())), texts(CRD)),
    "rule-tests": (from_file(lambda path: run_rule_tests({"chdir": None, "paths": [str(path)]})), texts(RULE_TESTS)),
    "audit-baselines": (
        from_file(audit_baseline.load_baseline),
        texts('{"version": 1, "findings": [{"code": "A", "file": "a", "path": "a[b]", "count": 2}]}'),
    ),
    "adoption-baselines": (from_file(adoption_baseline.load_baseline), texts(ADOPTION_BASELINE)),
    "rule-paths": (rule_paths, texts("^/api/(a|b)+\n\\.(jpg|png)$\n^/[a-z]{2,5}\\d*?", "(?i)^/A\n^/a/\\b[^x]")),
    "access": (
        lambda data: list(map(parse_audience, values(data))),
        texts("{allow: [{email: a@example.com}, {email_domain: [example.com]}, {group: a}], policies: [a]}"),
    ),
    "env-files": (from_file(read_env_file), texts("export A='a b' # c\nB=\"${A}\\n\"\nC=YQ==\n")),
    "kubeconfigs": (from_file(kubeconfigs), texts("users: [{name: a, user: {token: a}}]\ncurrent-context: a\n")),
    "tokens": (lambda data: signing_key_id(data.decode(errors="replace")), texts("eyJraWQiOiJhIn0.e30.YQ")),
}


def fuzz(name, seconds):
    target, samples = TARGETS[name]

    def once(data):
        with suppress(KeelsonError):
            target(data)

    (CHECKOUT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(samples()):
            Path(corpus, str(number)).write_bytes(sample)
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1000", "-max_len=4000", "-verbosity=0"]
        atheris.Setup([name, corpus, *limits, "-print_final_stats=1", f"-artifact_prefix={CHECKOUT}/build/"], once)
        atheris.Fuzz()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests.fuzz")
    parser.add_argument("--only", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=180)
    arguments = parser.parse_args()
    if arguments.only:
        fuzz(arguments.only, arguments.seconds)
    command = [sys.executable, "-m", "tests.fuzz", f"--seconds={arguments.seconds}", "--only"]
    sys.exit(max(subprocess.run([*command, name]).returncode for name in TARGETS))
