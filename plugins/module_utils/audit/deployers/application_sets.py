"""Generates the Applications of an ApplicationSet whose generators need nothing but this repository."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from ...core.cleanup import scratch_folder
from ...core.document import Node
from ...core.text import quoted
from ...manifests.documents import Document, children
from ...manifests.field_tables import Effect, rows, unjudged_fields
from ...manifests.overrides import mapping_in, merged
from ...manifests.reading import Read, read_file
from ...manifests.rendering import Chart
from ..inputs.files import walk
from ..inputs.renders import Render, objects_in
from ..model import wildcards
from .context import Context, Deployed, NotHereError, refuse_fields

Parameters = dict[str, Any]

_GENERATOR_FIELDS = "list.elements git.repoURL git.revision git.directories git.files git.pathParamPrefix"
_FIELDS = {
    **rows(Effect.MODELLED, "spec.", "template templatePatch goTemplate generators.git.values"),
    **rows(Effect.MODELLED, "spec.generators.", _GENERATOR_FIELDS),
    **rows(Effect.MODELLED, "spec.generators.matrix.generators.", _GENERATOR_FIELDS),
    **rows(Effect.NONE, "spec.generators.", "git.requeueAfterSeconds matrix.generators.git.requeueAfterSeconds"),
    **rows(Effect.NONE, "spec.", "goTemplateOptions syncPolicy strategy preservedFields ignoreApplicationDifferences"),
}
_MAX_APPLICATIONS = 5000
# Helm has Go's templates and the same library of functions as Argo CD.
_GO_TEMPLATE = """filled:
{{- range $job := .Values.jobs }}
- {{ tpl $job.text $job.parameters | toJson }}
{{- end }}
"""


def application_set_renders(context: Context) -> Iterator[Deployed]:
    spec = Node(context.deployer.value)["spec"]
    refuse_fields(list(unjudged_fields(spec.require(dict), _FIELDS, "spec")))
    generator = _Generator(context, is_go=bool(spec.get("goTemplate").value))
    name = context.deployer.document.file

    def run() -> list[Read]:
        sets = [parameters for entry in spec["generators"].elements() for parameters in generator.parameters(entry)]
        _check_count(len(sets))
        template = [spec["template"].require(dict), spec.get("templatePatch", "").require(str)]
        return [Document(_application(*filled), name) for filled in generator.filled_in([template] * len(sets), sets)]

    origin = context.origin_at("spec", "template")
    yield Render(context.deployer.source, name, run, origin, (), context.deployer.namespace, is_remote=True)


def _check_count(count: int) -> None:
    if count > _MAX_APPLICATIONS:
        raise NotHereError(f"It makes more than {_MAX_APPLICATIONS} Applications.")


def _application(template: Any, patch: str) -> Any:
    fields = merged(template, mapping_in(patch, "Its templatePatch"))
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", **fields}


class _Generator:
    def __init__(self, context: Context, *, is_go: bool) -> None:
        self._context, self._is_go = context, is_go

    def parameters(self, entry: Node) -> list[Parameters]:
        kinds = list(entry.require(dict))
        if kinds == ["list"]:
            return [self._shaped(element.require(dict)) for element in entry["list"].get("elements", []).elements()]
        if kinds == ["git"]:
            return self._of_git(entry["git"])
        if kinds == ["matrix"] and len(pair := list(entry["matrix"]["generators"].elements())) == 2:
            return self._product(*pair)
        raise NotHereError(f"Its generator {quoted(' '.join(kinds))} cannot be reproduced here.")

    def _product(self, first: Node, second: Node) -> list[Parameters]:
        """The second generator can use the first one's parameters."""
        outer, sets = self.parameters(first), list[Parameters]()
        for own, generator in zip(outer, self.filled_in([second.value] * len(outer), outer)):
            sets += [merged(inner, own) for inner in self.parameters(Node(generator, second.keys))]
            _check_count(len(sets))
        return sets

    def filled_in(self, templates: Sequence[Any], sets: Sequence[Parameters]) -> list[Any]:
        """Fills each template's texts and keys with the parameters that stand at the same position."""
        if not self._is_go:
            return [_mapped(template, _plain_filler(parameters)) for template, parameters in zip(templates, sets)]
        jobs: list[dict[str, Any]] = []
        for template, parameters in zip(templates, sets):
            jobs += [{"text": text, "parameters": parameters} for text in _texts_with_actions(template)]
        results = iter(self._go_results(jobs) if jobs else ())
        return [_mapped(template, lambda _text: str(next(results))) for template in templates]

    def _go_results(self, jobs: Sequence[Mapping[str, Any]]) -> list[Any]:
        with scratch_folder() as scratch:
            (scratch / "set/templates").mkdir(parents=True)
            (scratch / "set/Chart.yaml").write_text("{apiVersion: v2, name: set, version: 1.0.0}")
            (scratch / "set/templates/template.yaml").write_text(_GO_TEMPLATE)
            chart = Chart(scratch / "set", values={"jobs": jobs})
            output = self._context.renders.renderer.helm(chart, is_private=True)
        return [text for item in objects_in(output, "") if isinstance(item, Document) for text in item.value["filled"]]

    def _of_git(self, git: Node) -> list[Parameters]:
        entries = list(git.get("directories", git.get("files", []).value).elements())
        stem = re.split(r"[^/]*[*?\[]", entries[0]["path"].text())[0] if entries else ""
        top = self._context.repository.top_with(git.get("repoURL").value, stem or ".")
        prefix = git.get("pathParamPrefix", "").require(str)
        matches = _directories(top, entries) if git.get("directories").value else _files(top, entries)
        sets = [self._shaped(content, path, prefix) for path, content in matches]
        values = self.filled_in([git.get("values", {}).require(dict)] * len(sets), sets)
        return [merged(own, self._shaped({"values": more})) if more else own for own, more in zip(sets, values)]

    def _shaped(self, fields: Parameters, path: Parameters | None = None, prefix: str = "") -> Parameters:
        """Go's templates take nested parameters. The plain ones take text under dotted names."""
        if self._is_go:
            about_path = {"path": path} if path else {}
            return {**fields, **({prefix: about_path} if prefix and path else about_path)}
        flat = dict(_flattened(fields))
        if path:
            name = f"{prefix}.path" if prefix else "path"
            flat.update({f"{name}.{key}": value for key, value in path.items() if key not in ("path", "segments")})
            flat.update({name: path["path"], **{f"{name}[{n}]": part for n, part in enumerate(path["segments"])}})
        return flat


def _directories(top: Path, entries: Sequence[Node]) -> Iterator[tuple[Parameters, Parameters]]:
    def matches(name: str, pattern: str) -> bool:  # No wildcard takes a slash.
        return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)

    for folder, _files in walk(top):
        name = os.path.relpath(folder, top)
        if folder != top and _is_chosen(name, entries, matches):
            yield _about(PurePosixPath(name)), {}


def _files(top: Path, entries: Sequence[Node]) -> Iterator[tuple[Parameters, Parameters]]:
    """A wildcard takes slashes too, as it does unless Argo CD's newer globbing is switched on."""

    def matches(name: str, pattern: str) -> bool:
        return bool(wildcards.any_of([pattern], are_files=False).fullmatch(name))

    names = (os.path.relpath(folder / file, top) for folder, files in walk(top) for file in files)
    for name in (name for name in names if _is_chosen(name, entries, matches)):
        path = PurePosixPath(name)
        about = {**_about(path.parent), "filename": path.name, "filenameNormalized": _normalized(path.name)}
        yield from ((about, content) for content in _contents(top / name, name))


def _contents(path: Path, name: str) -> list[Parameters]:
    read = read_file(path, name)[1]
    if not all(isinstance(item, Document) for item in read):
        raise NotHereError(f"Its generator's file {quoted(name)} cannot be read.")
    value: Any = next((item.value for item in read if isinstance(item, Document)), {})
    return [Node(item, (name,)).require(dict) for item in (value if isinstance(value, list) else [value])]


def _is_chosen(name: str, entries: Sequence[Node], matches: Callable[[str, str], bool]) -> bool:
    exclusions = [bool(entry.get("exclude").value) for entry in entries if matches(name, entry["path"].text())]
    return bool(exclusions) and not any(exclusions)


def _about(folder: PurePosixPath) -> Parameters:
    names = {"basename": folder.name, "basenameNormalized": _normalized(folder.name)}
    return {"path": str(folder), "segments": list(folder.parts), **names}


def _normalized(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if not isinstance(value, (dict, list)):
        yield name, str(value).lower() if isinstance(value, bool) else str(value)
    for key, child in children(value):
        yield from _flattened(child, f"{name}.{key}" if name else str(key))


def _plain_filler(parameters: Parameters) -> Callable[[str], str]:
    return lambda text: re.sub(r"\{\{(.*?)\}\}", lambda tag: parameters.get(tag[1].strip(), tag[0]), text)


def _texts_with_actions(template: Any) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    _mapped(template, note)
    return texts


def _mapped(value: Any, fill: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_mapped(key, fill): _mapped(child, fill) for key, child in value.items()}
    if isinstance(value, list):
        return [_mapped(child, fill) for child in value]
    return fill(value) if isinstance(value, str) and "{{" in value else value
