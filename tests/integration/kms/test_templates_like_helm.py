"""Seeded random templates must give the same bytes here as in the real `helm template`."""

import base64
import json
import random
import re
import subprocess

from ansible_collections.keelson.cluster.plugins.module_utils.kms.templates.template import (
    FUNCTION_NAMES,
    Template,
    render,
)

PIECES = [*"aZ09 \t\n\r\"'\\`<>&%+/=:@#?~_-.,{}$*", *"éßİıǆᾳ日😀\u00a0\u0085\u00ad\u2028\x00\x08\x0c\x1c\x7f", "ab"]
NUMBERS = [0, 7, -3, 5432, 999999, 1000000, 12345678901, 1.5, 0.0001, 0.00001, 1e-7, 1e20, 1e21, 2.5e-9]


class Generator:
    """Writes only templates that make sense, since Helm and we differ on purpose where one does not."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.values = {name: self.text().encode() for name in ("A", "B", "c-d.e")}
        self.values.update(EMPTY=b"", BINARY=b" \xff\xc3" + self.rng.randbytes(6))
        self.values["ENCODED"] = base64.encodebytes(self.rng.randbytes(70))
        numbers = self.rng.sample(NUMBERS, 3)
        document = {"text": self.text(), "n": numbers[0], "in": {"on": False, "all": numbers}, self.text(): None}
        self.values["JSON"] = json.dumps(document, ensure_ascii=self.rng.random() < 0.5).encode()

    def text(self):
        return "".join(self.rng.choices(PIECES, k=self.rng.randint(1, 8)))

    def literal(self):
        text = self.text()
        if "`" not in text and text.isascii() and text.replace("\n", "").isprintable() and self.rng.random() < 0.3:
            return f"`{text}`"
        return '"' + "".join(f"\\U{ord(c):08x}" if not c.isalnum() else c for c in text) + '"'

    def operand(self, depth):
        if depth and self.rng.random() < 0.5:
            return f"({self.string(depth - 1)})"
        names = [".A", "$.B", ".EMPTY", ".BINARY", '(index . "c-d.e")', "(fromJson .JSON).text", r'"\x41\101\n\""']
        return self.rng.choice([*names, self.literal()])

    def scalar(self):
        fields = ["(.JSON | fromJson).n", "(fromJson .JSON).in.on", '(index (fromJson .JSON) "in" "all" 1)']
        return self.rng.choice([*fields, "0", "-12", "true", self.operand(0)])

    def test(self, depth):
        one, other = self.operand(depth), self.operand(depth)
        pairs = ["eq", "ne", "and", "or", "contains", "hasPrefix", "hasSuffix"]
        singles = [one, f"not {one}", f"empty {self.scalar()}", ".MISSING", f"eq {one} {other} {one}"]
        return self.rng.choice([*singles, *(f"{name} {one} {other}" for name in pairs)])

    def string(self, depth):
        one, other, scalar = self.operand(depth), self.operand(depth), self.scalar()
        unary = ["b64enc", "quote", "squote", "trim", "upper", "lower", "urlquery", "toJson", "toRawJson", "sha256sum"]
        piped = [*unary, f"default {other}", f"trimPrefix {other}", f"trimSuffix {other}", "indent 2", "nindent 3"]
        piped += [f"replace {self.rng.choice(['.EMPTY', self.literal(), '`a`'])} {other}", "b64enc | b64dec"]
        layout = self.rng.choice(["%s", "%q", "%v", "%x", "%12s", "%-9s", "%09s", "%.2s", "%14q"])
        choices = [
            *(f"{one} | {function}" for function in piped),
            f"{self.rng.choice(unary)} {one}",
            ".ENCODED | b64dec",
            f".MISSING | default {one}",
            f"{scalar} | default {one} | toString",
            f"{scalar} | {self.rng.choice(['quote', 'toJson', 'urlquery', 'toString'])}",
            f"print {scalar} {self.scalar()} {one}",
            f'printf "{layout}%%-%v-%05d-%x" {one} {scalar} -42 255',
            'printf "%.0f %f" (fromJson .JSON).n (fromJson .JSON).n',
            ".JSON | fromJson | toJson",
            f'dict "k" {one} "all" (list {scalar} {other}) | toJson',
            f"list {one} {scalar} | join {other}",
        ]
        return self.rng.choice(choices)

    def action(self, content):
        return self.rng.choice(["{{", "{{ ", "{{- "]) + content + self.rng.choice(["}}", " }}", "\n -}}"])

    def template(self, depth=2):
        action, parts = self.action, []
        for _ in range(self.rng.randint(1, 3)):
            kind = self.rng.random()
            parts.append(self.rng.choice(["", "x", " y \n", "\t}} é "]))
            if kind < 0.2 and depth:
                heads = [f"if {self.test(1)}", f"else if {self.test(0)}", "else"][: self.rng.randint(1, 3)]
                parts += [*(action(head) + self.template(depth - 1) for head in heads), action("end")]
            elif kind < 0.3:
                parts += [action(f"$v := {self.string(1)}"), "{{/* a }} comment */ -}} ", action("$v | upper")]
            else:
                parts.append(action(self.string(2)))
        return "".join(parts)


def helm_renders(folder, cases):
    """Everything crosses in base64, since YAML and Helm's values cannot hold every byte."""
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: oracle, version: 1.0.0}")
    definitions, calls = [], []
    for number, (text, values) in enumerate(cases):
        pairs = " ".join(f'"{name}" (b64dec "{base64.b64encode(value).decode()}")' for name, value in values.items())
        definitions.append(f'{{{{ define "case{number}" }}}}{text}{{{{ end }}}}')
        calls.append(f'# {number} <{{{{ include "case{number}" (dict {pairs}) | b64enc }}}}>')
    (folder / "templates/_cases.tpl").write_text("\n".join(definitions))
    (folder / "templates/all.yaml").write_text("\n".join(calls))
    done = subprocess.run(["helm", "template", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [base64.b64decode(encoded) for encoded in re.findall(r"^# \d+ <(.*)>$", done.stdout, re.MULTILINE)]


def test_random_templates(programs, tmp_path):
    cases = [(generator.template(), generator.values) for generator in map(Generator, range(2000))]
    assert set(re.findall(r"\w+", " ".join(text for text, _values in cases))) >= FUNCTION_NAMES
    for (text, values), expected in zip(cases, helm_renders(tmp_path, cases), strict=True):
        template = Template.parse("K", text)
        assert render([template], values, {})["K"] == expected, (text, values)
        if (names := template.required_names) is not None:
            assert render([template], {name: values[name] for name in names}, {})["K"] == expected, text
