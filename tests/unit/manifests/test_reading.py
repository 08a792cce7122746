import json
import random
from codecs import BOM_UTF8

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.manifests import builder, reading
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.documents import (
    Document,
    Problem,
    children,
    size,
)
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.reading import open_lists, read_file, read_text


def problems(text):
    return [(item.line, item.message) for item in read_text(text, "f") if isinstance(item, Problem)]


def leaves(value, keys=()):
    for key, child in children(value):
        yield from leaves(child, (*keys, key)) if isinstance(child, (dict, list)) else [((*keys, key), child)]


@pytest.mark.parametrize("dump", [yaml.safe_dump, lambda value: json.dumps(value, indent=1) + "\n"])
def test_every_value_is_read_with_its_true_line(dump):
    rng, numbers = random.Random(9), iter(range(10**6))

    def tree(depth):
        if depth == 0 or rng.random() < 0.3:
            return f"v{next(numbers)}v"
        parts = [tree(depth - 1) for _ in range(rng.randint(0, 3))]
        return parts if rng.random() < 0.4 else {f"k{number}": part for number, part in enumerate(parts)}

    values = [{"top": tree(5)} for _ in range(100)]
    text = ("# a note\n--- # another\n\n" if dump is yaml.safe_dump else "\n").join(map(dump, values))
    documents, lines = read_text(text, "f"), text.splitlines()
    assert [document.value for document in documents] == values
    assert all(
        leaf in lines[document.line_of(keys) - 1] for document in documents for keys, leaf in leaves(document.value)
    )


def test_lines_survive_merges_aliases_repeats_and_lists():
    text = """kind: RoleList
apiVersion: v1
base: &base
  a: {x: L4}
  b: L5
other: &other {b: no, c: [L6]}
items:
  - <<: [*base, *other]
    a: L9
    d: old
    e: *base
    d: L12
  - z: L13
"""
    whole = next(item for item in read_text(text, "f") if isinstance(item, Document))
    first, second = open_lists(whole)
    for document in (first, second):
        assert len(document.lines) == size(document.value)
        assert all(f"L{document.line_of(keys)}" == leaf for keys, leaf in leaves(document.value) if leaf[0] == "L")
    assert (second.value["kind"], second.line_of(("missing", "deeper"))) == ("Role", 13)


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("a: 1\nb: 2\na: 3", 3, "repeats a key"),
        ('{"a": 1,\n"a": 2}', 2, "repeats a key"),
        ("x: &x {a: 1}\ny:\n  a: 2\n  <<: *x", 4, "merges a key over an earlier one"),
        ("a: 1\n...\nb: 2", 3, "kubectl would drop the rest"),
        ("a: 1\n---\n\nb:\n\t- hunter2", 5, "is not YAML"),
        ("a: 1\r---\rb: 2", 2, "lone CR"),
        ("a: 1\nb: 'hunter2\nc: 1\nd: 2\n", 2, "is not YAML"),
        ("a: {x: y,hunter2, z: y,hunter2}", 1, "repeats a key"),
        ("a: 1\nb: *hunter2", 2, "alias with no anchor"),
        ("a: 1\nb: hunter2\x01", 2, "control characters"),
        ("a:\n  b: {{ .Values.hunter2 }}", 2, "unrendered {{ template }}"),
        ("a: " + "[" * 101 + "]" * 101, 1, "nested more than 100"),
        ("[" * 100_000, 1, "nest"),
        ("a: &a [*a]", 1, "alias with no anchor"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            7,
            "more than 200000 nodes",
        ),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), 101, "nested more than 100"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_trouble_is_located_and_not_quoted(text, line, expected):
    ((found_line, message),) = problems(text)
    assert expected in message
    assert found_line == line
    assert "hunter2" not in message


def test_a_bad_document_does_not_hide_its_neighbours():
    assert [type(item) for item in read_text("a: 1\n---\n[\n---\nb: 2", "f")] == [Document, Problem, Document]


def test_the_limits_are_above_real_use():
    assert problems("a: " + "[" * (builder.MAX_DEPTH - 1) + "]" * (builder.MAX_DEPTH - 1)) == []
    assert problems("a: &a [" + "x," * 100 + "]\nb: [" + "*a," * 1000 + "]") == []


def test_files(tmp_path, monkeypatch):
    def read(data):
        (tmp_path / "f").write_bytes(data)
        return [getattr(item, "value", None) or item.message for item in read_file(tmp_path / "f", "f")[1]]

    text = "a: é\r\n---\r\n---\r\nb: |\r\n  x\r\n"
    assert read(BOM_UTF8 + text.encode()) == read(text.encode("utf-16")) == [{"a": "é"}, {"b": "x\n"}]
    assert read(text.encode("latin-1")) == ["is not UTF-8"]
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 1 << 20)
    assert read(b"#" * (1 << 20) + b"\n") == ["is larger than 1 MiB"]


def test_damaged_text_never_raises():
    rng = random.Random(10)
    text = 'kind: List\nitems:\n- &a {kind: A, n: 0x1F, s: !!binary aGk=}\n- <<: *a\n  t: |\n    x\n---\n{"a": [1e3]}\n'
    seen = set()
    for _ in range(3000):
        cut = rng.randrange(len(text))
        damaged = (
            text[:cut]
            + "".join(rng.choices("-:{}[]&*!|>'\"%\n\t?,<.", k=rng.randint(0, 3)))
            + text[cut + rng.randint(0, 5) :]
        )
        for item in read_text(damaged, "f"):
            for part in open_lists(item) if isinstance(item, Document) else [item]:
                assert isinstance(part, Problem) or len(part.lines) >= size(part.value)
                seen.add(type(part))
    assert seen == {Document, Problem}
