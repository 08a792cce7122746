"""What templates refuse. What they give is compared with Helm in the integration tests."""

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.kms.templates.template import Template, render

VALUES = {"A": b"{{1}}", "tls.key": b"\xff", "SECRET": b"hunter2", "JSON": b'{"a": null, "b": []}', "BIG": b"x" * 2**19}
VALUES["DEEP"] = b"[" * 100_000


def rendered(text):
    return render([Template.parse("K", text)], VALUES, {"A": "app"})["K"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", b""),
        ("a{{.A.Value}}b {{ .A.SecretPath }} }} {", b"a{{1}}b app }} {"),
        ('x \r\n{{- (index . "tls.key").Value -}} \t\n y', b"x\xffy"),
        ("{{ .A.Value -}} {{- .A }} ", b"{{1}}{{1}} "),
        ('{{ .MISSING.Value | default "none" }} {{ (fromJson .JSON).a | default 1 }}', b"none 1"),
    ],
)
def test_values_go_in_as_they_are(text, expected):
    assert rendered(text) == expected


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("{{ range . }}{{ end }}", "`range` is not available"),
        ('{{ template "a" }}', "`template` is not available"),
        ("{{ hunter2 }}", "a function is not one of and, b64dec"),
        ("{{ .A | hunter2 }}", "a function is not one of"),
        ("{{ .a-b }}", 'as (index . "a-b")'),
        ("{{ .A.Value", "not closed"),
        ("{{-.A.Value}}", "stray character"),
        ("{{ 7*7 }}", "stray character"),
        ("{{ if .A }}", "no `end`"),
        ("{{ end }}", "no `if`"),
        ("{{ }}", "a value is missing"),
        ("{{ .A .A }}", "only a function takes arguments"),
        ("{{ $x }}", "before `:=`"),
        (r'{{ "\q" }}', "an escape"),
        ("{{ " + "(" * 31 + ".A" + ")" * 31 + " }}", "more than 30"),
        ("{{ .A" + " | trim" * 31 + " }}", "more than 30"),
        ("{{ .MISSING }}", "refers to 'MISSING', which is not among the values read"),
        ("{{ .MISSING | quote }}", "refers to 'MISSING'"),
        ("{{ .MISSING | default .GONE }}", "refers to 'GONE'"),
        ("{{ index . .SECRET }}", "a computed name"),
        ("{{ .A.value }}", "only after fromJson"),
        ("{{ .SECRET | b64dec }}", "not base64"),
        ("{{ .SECRET | fromJson }}", "not JSON"),
        ("{{ .DEEP | fromJson }}", "nested too deeply"),
        ("{{ (fromJson .JSON).a }}", "meets a null"),
        ("{{ (fromJson .JSON).b }}", "pipe it into toJson"),
        ('{{ printf "%d" .SECRET }}', "does not fit"),
        ('{{ printf "%s%s" .SECRET }}', "more verbs than arguments"),
        ("{{ upper 1 }}", "something other than text"),
        ("{{ replace .A }}", "it takes 3"),
        ("{{ eq .SECRET 1 }}", "different kinds"),
        ('{{ replace "x" .BIG .BIG }}', "would exceed"),
        ("{{ indent 999999999999 .A }}", "would exceed"),
    ],
)
def test_a_refusal_gives_the_position_and_the_cause_but_no_text(action, cause):
    with pytest.raises(KeelsonError, match="'K' has an action at character 9 that") as refusal:
        rendered(f"hunter2:{action}")
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ $a := 1 }}" + "{{ $a := list $a $a }}" * 60 + "{{ toJson $a }}", "more than 16 MiB"),
        ("{{ $a := sha256sum .BIG }}" * 100, "more than 16 MiB"),
        ("{{ .BIG }}" * 5, "would exceed"),
        ("{{ if 1 }}" * 31, "more than 30 deep"),
        ("x" * 300_000, "longer than"),
    ],
    ids=["doubling", "work", "output", "nesting", "length"],
)
def test_work_and_output_are_bounded(text, cause):
    with pytest.raises(KeelsonError, match=cause):
        rendered(text)
