"""Turns Argo CD Applications, and Flux's HelmReleases and Kustomizations, into the renders that they stand for."""

from __future__ import annotations

import json
import os
import re
import shutil
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Union

from ...core.document import Node, at, dig
from ...core.errors import KeelsonError
from ...core.programs import run_program
from ...core.text import quoted
from ...manifests.applications import Platform, overrides_of, settings_in
from ...manifests.kustomizations import kustomization_in
from ...manifests.overrides import chart_of, mapping_in, merged, parameter_values
from ..model.subjects import Subject
from .renders import Render, helm_render, kustomize_render, post_rendered

Deployed = Union[Render, Path, KeelsonError]  # A path is a folder of plain manifests.

_FLUX_EDITS = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
_ELSEWHERE = "Its source is not in this repository."


class NotHereError(KeelsonError):
    """What an object deploys cannot be rendered from this repository."""


@dataclass(frozen=True)
class Repository:
    tops: Sequence[Path]  # A source's path may start at any of these.
    remotes: Collection[str]

    @classmethod
    def around(cls, folders: Sequence[Path]) -> Repository:
        top = _git(folders[0], "rev-parse", "--show-toplevel")
        urls = _git(folders[0], "config", "--get-regexp", r"^remote\..*\.url$")[1::2]
        return cls([*([Path(" ".join(top))] if top else []), *folders], {_name_in(url) for url in urls})

    def top_with(self, url: object, path: str) -> Path:
        """Without a remote to compare with, a source is taken to be here if its path is."""
        if not (url and self.remotes) or _name_in(str(url)) in self.remotes:
            for top in self.tops:
                if os.path.exists(top / path) and (top / path).resolve().is_relative_to(top.resolve()):  # noqa: PTH110
                    return top.resolve()
        raise NotHereError(_ELSEWHERE)


def is_deployer(subject: Subject) -> bool:
    return (subject.group, subject.kind) in _DEPLOYERS


@dataclass(frozen=True)
class Deployers:
    repository: Repository
    platform: Platform
    find: Callable[[str, str, Subject], Any]  # This finds an object by kind and name, near the one that names it.

    def renders_of(self, subject: Subject) -> list[Deployed]:
        """Returns an entry for each of its sources."""
        try:
            return list(_DEPLOYERS[subject.group, subject.kind](self, subject, Node(subject.value)["spec"]))
        except KeelsonError as error:
            return [error]

    def application(self, subject: Subject, spec: Node) -> Iterator[Deployed]:
        sources = list(spec["sources"].elements()) if spec.get("sources").value else [spec["source"]]
        refs = {}
        for source in sources:
            with suppress(NotHereError):
                if ref := source.get("ref").value:
                    refs[f"${ref}"] = self.repository.top_with(source.get("repoURL").value, ".")
        namespace = spec.get("destination", {}).get("namespace", "").require(str)
        for source in sources:
            try:
                if source.get("path").value or source.get("chart").value:
                    yield from self._source(subject.name, namespace, source, refs)
            except KeelsonError as error:
                yield error

    def application_set(self, subject: Subject, spec: Node) -> Iterator[Deployed]:
        yield NotHereError("Its Applications exist only once Argo CD has generated them.")

    def helm_release(self, subject: Subject, spec: Node) -> Iterator[Deployed]:
        if "chart" not in spec:
            raise NotHereError(_ELSEWHERE)
        chart = spec["chart"]["spec"]
        top = self._flux_source(subject, chart["sourceRef"], chart["chart"].text())
        target = spec.get("targetNamespace", "").require(str)
        files = chart.get("valuesFiles", []).texts() or ([chart["valuesFile"].text()] if "valuesFile" in chart else [])
        settings = {
            "releaseName": spec.get("releaseName", f"{target}-{subject.name}" if target else subject.name).text(),
            "valueFiles": [f"/{name}" for name in files],
            "valuesObject": merged(self._values_from(subject, spec), spec.get("values", {}).require(dict)),
        }
        render = self._chart(
            top / chart["chart"].text(), settings, subject.name, target or subject.namespace, {"": top}
        )
        steps = [_post_renderer(step.get("kustomize", {})) for step in spec.get("postRenderers", []).elements()]
        yield replace(render, run=lambda: post_rendered(render.run(), steps), scope=subject.scope)

    def kustomization(self, subject: Subject, spec: Node) -> Iterator[Deployed]:
        path = spec.get("path", ".").text()
        folder = (self._flux_source(subject, spec["sourceRef"], path) / path).resolve()
        edits = {ours: spec[theirs].text() for theirs, ours in _FLUX_EDITS.items() if spec.get(theirs).value}
        edits.update(_only(spec, "patches", "components"))
        images = _only(spec, "images")
        if kustomization_in(folder):
            render = kustomize_render(folder, self.platform, edits)
            yield replace(render, run=lambda: post_rendered(render.run(), [images] if images else []))
            return
        yield folder
        if "patches" in edits:
            yield NotHereError("Its patches were not applied, since its folder has no kustomization.")

    def _source(self, name: str, namespace: str, source: Node, refs: Mapping[str, Path]) -> Iterator[Deployed]:
        if source.get("chart").value:
            raise NotHereError(_ELSEWHERE)
        top = self.repository.top_with(source.get("repoURL").value, source["path"].text())
        folder = (top / source["path"].text()).resolve()
        settings = settings_in(folder, overrides_of(source.value), name)
        if "directory" in settings:
            yield folder
        elif kustomization_in(folder) and "helm" not in settings:
            yield kustomize_render(folder, self.platform, settings.get("kustomize", {}).require(dict), namespace)
        elif (folder / "Chart.yaml").is_file():
            yield self._chart(folder, settings.get("helm", {}).require(dict), name, namespace, {**refs, "": top})
        else:
            yield folder

    def _chart(
        self, folder: Path, settings: Mapping[str, Any], name: str, namespace: str, roots: Mapping[str, Path]
    ) -> Render:
        helm = Node({**settings, "skipTests": True}, ("helm",))
        capabilities = self.platform.capabilities
        return helm_render(chart_of(folder.resolve(), helm, name, namespace or "default", roots, capabilities))

    def _flux_source(self, subject: Subject, reference: Node, path: str) -> Path:
        if reference.get("kind").value != "GitRepository":
            raise NotHereError(_ELSEWHERE)
        return self.repository.top_with(
            at(self.find("GitRepository", reference["name"].text(), subject), "spec.url"), path
        )

    def _values_from(self, subject: Subject, spec: Node) -> Any:
        values: Any = {}
        for entry in spec.get("valuesFrom", []).elements():
            kind, name = entry["kind"].text(), entry["name"].text()
            text = _text_in(self.find(kind, name, subject), entry.get("valuesKey", "values.yaml").text())
            if text is None and not entry.get("optional").value:
                raise NotHereError(f"Its values in the {kind} {quoted(name)} cannot be read from this repository.")
            if text is not None and "targetPath" in entry:
                values = merged(values, parameter_values(Node({"name": entry["targetPath"].text(), "value": text})))
            elif text is not None:
                values = merged(values, mapping_in(text, f"The {kind} {quoted(name)}"))
        return values


_DEPLOYERS: dict[tuple[str, str], Callable[[Deployers, Subject, Node], Iterator[Deployed]]] = {
    ("argoproj.io", "Application"): Deployers.application,
    ("argoproj.io", "ApplicationSet"): Deployers.application_set,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): Deployers.helm_release,
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): Deployers.kustomization,
}


def _text_in(obj: Any, key: str) -> str | None:
    if dig(obj, "sops") is not None:
        return None
    text = dig(obj, "data", key)
    if dig(obj, "kind") == "Secret" and isinstance(text, str):
        try:
            return b64decode(text).decode()
        except ValueError:
            return None
    text = dig(obj, "stringData", key) if text is None else text
    return text if isinstance(text, str) else None


def _post_renderer(step: Node) -> dict[str, Any]:
    """The beta versions of a HelmRelease have two more lists of patches."""
    merges = [{"patch": json.dumps(patch.value)} for patch in step.get("patchesStrategicMerge", []).elements()]
    operations = [
        {"target": patch["target"].value, "patch": json.dumps(patch["patch"].value)}
        for patch in step.get("patchesJson6902", []).elements()
    ]
    return {**_only(step, "images"), "patches": [*step.get("patches", []).require(list), *merges, *operations]}


def _only(node: Node, *keys: str) -> dict[str, Any]:
    return {key: node[key].value for key in keys if node.get(key).value}


def _git(folder: Path, *arguments: str) -> list[str]:
    if not shutil.which("git"):
        return []
    return run_program(["git", *arguments], folder=folder, seconds=10).stdout.decode(errors="replace").split()


def _name_in(url: str) -> str:
    """Returns a repository's owner and name, which are the same over SSH, over HTTPS and on a mirror."""
    return "/".join(re.split(r"[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])
