"""The real kubectl says what each file means."""

import json
import random
import subprocess

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.audit.language.values import same
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.documents import Document
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.reading import open_lists, read_file

HEAD = "apiVersion: example.com/v1\nkind: A\nmetadata: {name: a}\n"
JSON = '{"apiVersion": "example.com/v1", "kind": "A", "metadata": {"name": "a"}, "v": %s}'
ITEM = "{apiVersion: v1, kind: A, metadata: {name: a}}"
SCALARS = [
    *(
        "on",
        "off",
        "yes",
        "No",
        "y",
        "n",
        "Y",
        "N",
        "oN",
        "~",
        "0644",
        "0x1F",
        "0b11",
        "1_000",
        "0o644",
        "0O644",
        "089",
    ),
    *("1e3", "1.0e3", "12e03", "-.5", "1.0", "123456789012345678901234", "9223372036854775808", "1:30", "22:22"),
    *("2024-01-02", "2024-01-02T03:04:05Z", "2024-13-45", "0x_", "=", "<<", ".inf", "!foo bar", "!!binary aGk="),
    *(
        "!!str 1",
        "!!int '3'",
        "!!int x",
        "{80: a, on: b, 1.5: c}",
        "{1: a, true: b}",
        "{~: a}",
        "{a: 1, a: 2}",
        "1e999",
    ),
]
FILES = [
    *(f"{HEAD}v: {scalar}\n" for scalar in SCALARS),
    *(
        f"{HEAD}b: &b {{a: 1}}\nc: &c {{a: 3, z: 3}}\nv: {m}\n"
        for m in (
            "{<<: *b, a: 2}",
            "{<<: [*b, *c]}",
            "{a: 2, <<: *b}",
            "{'<<': *b}",
            "{!!merge '<<': *b}",
            "{!!str <<: *b}",
        )
    ),
    f"{HEAD}a: &x 1\nb: &x 2\nv: *x\n",
    f"{HEAD}a: &x 1\n---\n{HEAD}v: *x\n",
    f"{HEAD}v:\n\ta: 1\n",
    f"\ufeff{HEAD}v:\t1\n".replace("\n", "\r\n"),
    f"--- # note\n{HEAD}--- \n{HEAD}---\n---\n# nothing\n",
    f"{HEAD}---\n\ufeff{HEAD}",
    f"{HEAD}---\n{HEAD}".encode("utf-16"),
    f"%YAML 1.1\n---\n{HEAD}",
    f"{HEAD}--- {ITEM}\n",
    f"{HEAD}...\n",
    ITEM,
    JSON % "1.0" + JSON % '"\\ud83d\\ude00"' + "\n" + JSON % '{"<<": {"a": 1}, "b": "\\/"}',
    f"apiVersion: v1\nkind: List\nitems: [{ITEM}, {ITEM}]\n",
    f"{HEAD}items: [{ITEM}]\n",
    "apiVersion: example.com/v1\nkind: XList\nitems: [{metadata: {name: a}}]\n",
    f"apiVersion: v1\nkind: List\nitems: [{{apiVersion: v1, kind: List, items: [{ITEM}]}}]\n",
    HEAD.replace("kind: A", "kind: AllowList"),
]


def by_kubectl(path):
    command = ["kubectl", "annotate", "--local", "-f", path, "unused-", "-o", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        return None
    # Go prints a large float with no exponent.
    objects = json.loads(
        "[" + done.stdout.replace("}\n{", "},{") + "]",
        parse_int=lambda text: (int if abs(int(text)) < 2**63 else float)(text),
    )
    for found in objects:
        found["metadata"].pop("annotations", None)
    return objects


def by_us(path):
    read = [
        part
        for item in read_file(path, "f")[1]
        for part in (open_lists(item) if isinstance(item, Document) else [item])
    ]
    is_refused = any(not isinstance(item, Document) and not item.is_ambiguity for item in read)
    return None if is_refused else [item.value for item in read if isinstance(item, Document)]


@pytest.mark.usefixtures("programs")
@pytest.mark.parametrize("content", FILES, ids=lambda content: ascii(content[-28:]))
def test_a_file_means_the_same(tmp_path, content):
    path = tmp_path / "f.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    ours, theirs = by_us(path), by_kubectl(path)
    assert same(ours, theirs), (ours, theirs)


@pytest.mark.usefixtures("programs")
def test_random_scalars_mean_the_same(tmp_path):
    rng = random.Random(11)
    scalars = sorted(
        {"".join(rng.choices("0001789._-+eExXoObBaF", k=rng.randint(1, 6))) for _ in range(20_000)} - {"-"}
    )
    path = tmp_path / "f.yaml"
    path.write_text(HEAD + "v:\n" + "".join(f"  - {scalar}\n" for scalar in scalars))
    pairs = zip(scalars, by_us(path)[0]["v"], by_kubectl(path)[0]["v"], strict=True)
    assert [(scalar, ours, theirs) for scalar, ours, theirs in pairs if not same(ours, theirs)] == []
