"""Writes each role's argument spec, and the arguments of its module calls, from the module's documentation.

It also writes the schema of a file of entries.
`make format` runs this, and `make lint` runs it with --check. What a role adds to its module is in `roles.yml`.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.fleet import roles

CHECKOUT = Path(__file__).resolve().parent.parent
PLUGINS = "ansible_collections.keelson.cluster.plugins"
NOTICE = "# Generated from the module's documentation by `make format`."
JSON_TYPES = {"str": "string", "int": "integer", "bool": "boolean", "dict": "object"}

Options = dict[str, dict[str, Any]]


class Role:
    def __init__(self, name: str, table: Mapping[str, Any]) -> None:
        self.name = name
        self.table = table
        self.role = roles.ROLES[name]
        self.module = import_module(f"{PLUGINS}.modules.{self.role.module}")
        documented = documented_options(self.module.DOCUMENTATION)
        self.options = {name: option for name, option in documented.items() if name not in self.role.hidden}

    def variable(self, option: str) -> str:
        return str(self.role.variable(option))

    def files(self) -> Iterator[tuple[Path, str]]:
        folder = CHECKOUT / "roles" / self.name
        yield folder / "meta/argument_specs.yml", self._argument_specs()
        for file, calls in self.table["calls"].items():
            yield folder / "tasks" / file, self._with_arguments((folder / "tasks" / file).read_text(), calls)

    def _argument_specs(self) -> str:
        options = {self.variable(name): self._role_option(name) for name in self.options}
        for name, own in self.table.get("options", {}).items():
            options[name] = {**options.get(name, {}), **own}
        main = {
            "short_description": self.table["short_description"],
            "description": self.table["description"],
            "author": "The keelson.cluster maintainers",
            "options": options,
        }
        text = yaml.dump({"argument_specs": {"main": main}}, Dumper=_IndentingDumper, sort_keys=False, width=110)
        return f"---\n{NOTICE}\n{text}"

    def _role_option(self, name: str) -> dict[str, Any]:
        """Leaves suboptions to the module, which checks them without showing a secret."""
        documented = self.options[name]
        description = documented["description"]
        paragraphs = [description] if isinstance(description, str) else list(description)
        paragraphs = [re.sub(r"\b(O|RV)\((\w+)([^)]*)\)", self._reference, text) for text in paragraphs]
        if "suboptions" in documented:
            paragraphs.append(f"M(keelson.cluster.{self.role.module}) describes its fields.")
        option = {"description": paragraphs}
        option.update({key: documented[key] for key in ("type", "elements", "choices", "default") if key in documented})
        if self.module.OPTIONS[name].get("no_log"):
            return {**option, "no_log": True}
        return option

    def _reference(self, markup: re.Match[str]) -> str:
        kind, name, rest = markup.groups()
        if kind == "O" and name in self.options:
            return f"{'C' if rest.startswith(('[', '.')) else 'O'}({self.variable(name)}{rest})"
        return f"C({name}{rest})"

    def _with_arguments(self, tasks: str, calls: list[Mapping[str, Any]]) -> str:
        """Replaces the arguments of each call of the module, and keeps the rest of the file."""
        waiting = iter(calls)

        def fill(call: re.Match[str]) -> str:
            lines = [NOTICE, *self._arguments(next(waiting))]
            return call["head"] + "".join(f"{call['indent']}  {line}\n" for line in lines)

        head = rf"(?P<head>(?P<indent> +)keelson\.cluster\.{self.role.module}:\n)"
        return re.sub(rf"^{head}(?:(?P=indent)  .*\n)*", fill, tasks, flags=re.MULTILINE)

    def _arguments(self, call: Mapping[str, Any]) -> Iterator[str]:
        expressions = {name: f"{self.variable(name)} | default(omit)" for name in self.options}
        expressions.update(call.get("instead", {}))
        without = call.get("without", ())
        for name, expression in expressions.items():
            if name not in (getattr(roles, without) if isinstance(without, str) else without):
                yield f'{name}: "{{{{ {expression} }}}}"'


class _IndentingDumper(yaml.SafeDumper):
    """Indents lists as ansible-lint wants them."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def documented_options(documentation: str) -> Options:
    """Leaves out the Kubernetes connection, which a play sets for all roles with `module_defaults`."""
    parsed = yaml.safe_load(documentation)
    options: Options = dict(parsed.get("options", {}))
    for fragment in parsed.get("extends_documentation_fragment", ()):
        name, _dot, part = fragment.removeprefix("keelson.cluster.").partition(".")
        if name != "kubernetes":
            holder = import_module(f"{PLUGINS}.doc_fragments.{name}").ModuleDocFragment
            options.update(yaml.safe_load(getattr(holder, part.upper() or "DOCUMENTATION")).get("options", {}))
    return options


def secrets_schema() -> str:
    """Describes a file of `files` for editors, from the documentation of an entry."""
    module = import_module(f"{PLUGINS}.modules.kms_secret_sync")
    entries = _schema_of(yaml.safe_load(module.DOCUMENTATION)["options"]["secrets"], module.OPTIONS["secrets"])
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A file of entries for keelson.cluster.kms_secret_sync",
        "type": "object",
        "required": ["version", "secrets"],
        "additionalProperties": False,
        "properties": {"version": {"const": 1}, "secrets": {**entries, "description": "The Secrets to sync."}},
    }
    return json.dumps(schema, indent=2) + "\n"


def _schema_of(documented: Mapping[str, Any], option: Mapping[str, Any]) -> dict[str, Any]:
    description = documented["description"]
    text = re.sub(r"\b[A-Z]+\(([^)]*)\)", r"\1", description if isinstance(description, str) else " ".join(description))
    value: dict[str, Any] = {"type": JSON_TYPES[option.get("elements", option["type"])]}
    if "choices" in option:
        value["enum"] = option["choices"]
    if "options" in option:
        fields = {name: field for name, field in option["options"].items() if not field.get("no_log")}
        value["properties"] = {name: _schema_of(documented["suboptions"][name], fields[name]) for name in fields}
        value.update(required=[name for name in fields if fields[name].get("required")], additionalProperties=False)
    return {"description": text, **({"type": "array", "items": value} if "elements" in option else value)}


def main() -> None:
    tables = yaml.safe_load(Path(__file__).with_name("roles.yml").read_text())
    files = [file for name, table in tables.items() for file in Role(name, table).files()]
    files.append((CHECKOUT / "schemas/secrets.json", secrets_schema()))
    stale = {path: text for path, text in files if path.read_text() != text}
    if "--check" in sys.argv and stale:
        names = ", ".join(str(path.relative_to(CHECKOUT)) for path in stale)
        sys.exit(f"These differ from their modules' documentation: {names}. Run `make format`.")
    for path, text in stale.items():
        path.write_text(text)


if __name__ == "__main__":
    main()
