"""`make fuzz`: atheris on each parser that we wrote. Whatever the input, only a KeelsonError may come out."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ansible_collections"]):
    from ansible_collections.keelson.cluster.plugins.module_utils.adoption.contract import parse_contract
    from ansible_collections.keelson.cluster.plugins.module_utils.adoption.verify.verdict import verify
    from ansible_collections.keelson.cluster.plugins.module_utils.audit.language.policy import load_policy
    from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
    from ansible_collections.keelson.cluster.plugins.module_utils.kms.templates.template import (
        FUNCTION_NAMES,
        Template,
        render,
    )
    from ansible_collections.keelson.cluster.plugins.module_utils.manifests.documents import Document
    from ansible_collections.keelson.cluster.plugins.module_utils.manifests.reading import open_lists, read_text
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
