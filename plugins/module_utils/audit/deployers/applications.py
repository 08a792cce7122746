"""Renders each source of an Argo CD Application, with the table and the settings that the adoption uses too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.document import Node, dig
from ...core.errors import KeelsonError
from ...manifests.application_fields import unknown_fields
from ...manifests.applications import Platform, directory_files, overrides_of, settings_in, tool_for
from ...manifests.documents import Document
from ...manifests.kustomizations import Build, kustomization_in
from ...manifests.overrides import capabilities_of, chart_of, edited_kustomization, mapping_in
from ...manifests.reading import Read, read_file
from ...manifests.remote_charts import RemoteChart
from ...manifests.rendering import Chart
from ...manifests.variables import build_variables
from ..inputs.files import name_of
from ..inputs.renders import Render, objects_in
from .context import Context, Deployed, NotHereError, refuse_fields

_REVISION = "0" * 40  # A work tree has no commit yet.


def application_renders(context: Context) -> Iterator[Deployed]:
    spec = Node(context.deployer.value)["spec"]
    refuse_fields(unknown_fields(context.deployer.value))
    sources = list(spec["sources"].elements()) if spec.get("sources").value else [spec["source"]]
    refs = {}
    for source in sources:
        with suppress(NotHereError):
            if ref := source.get("ref").value:
                refs[f"${ref}"] = context.repository.top_with(source.get("repoURL").value, ".")
    for source in sources:
        try:
            if source.get("path").value or source.get("chart").value:
                yield from _Source(context, spec, source, refs).renders()
        except KeelsonError as error:
            yield error


@dataclass(frozen=True)
class _Source:
    context: Context
    spec: Node
    source: Node
    refs: Mapping[str, Path]

    @property
    def namespace(self) -> str:
        return self.spec.get("destination", {}).get("namespace", "").require(str)

    def renders(self) -> Iterator[Render]:
        url = self.source.get("repoURL", "").require(str)
        if self.source.get("chart").value or url.startswith("oci://"):
            yield self._remote_chart(url)
            return
        top = self.context.repository.top_with(url, self.source["path"].text())
        folder = (top / self.source["path"].text()).resolve()
        if self.context.is_excluded(folder):
            return
        settings = self._settings(folder)
        tool = tool_for(folder, settings)
        if tool == "helm":
            chart = self._chart(folder, settings, top)
            yield self.context.renders.of_chart(chart, lambda: self._helm(chart))
        elif tool == "kustomize":
            yield self._kustomization(folder, settings.get(tool, {}), top)
        else:
            yield self._directory(folder, settings.get(tool, {}))

    def _settings(self, folder: Path) -> Node:
        name, project = self.context.deployer.name, self.spec.get("project", "").require(str)
        variables = build_variables(name, self.namespace, project, self.source.value, _REVISION)
        return settings_in(folder, overrides_of(self.source.value), name, variables)

    def _chart(self, folder: Path, settings: Node, top: Path) -> Chart:
        helm = Node({**settings.get("helm", {}).require(dict), "skipTests": True}, ("helm",))  # Argo CD runs no test.
        capabilities = self.context.renders.platform.capabilities
        roots = {**self.refs, "": top}
        if any(
            name.startswith("$") and name.partition("/")[0] not in roots for name in helm.get("valueFiles", []).texts()
        ):
            raise NotHereError("Its values are not in this repository.")
        return chart_of(folder, helm, self.context.deployer.name, self.namespace or "default", roots, capabilities)

    def _helm(self, chart: Chart) -> bytes:
        return self.context.renders.renderer.helm(chart, is_private=self.context.is_private)

    def _remote_chart(self, url: str) -> Render:
        """An address with no scheme is a registry's. With oci:// and no `chart`, it ends in the chart's name."""
        repository = url.rstrip("/") if "://" in url else f"oci://{url.rstrip('/')}"
        name = self.source.get("chart", "").require(str)
        if not name or (url.startswith("oci://") and repository.endswith(f"/{name}")):
            repository, _slash, name = repository.rpartition("/")
        remote = RemoteChart(repository, name, str(self.source.get("targetRevision", "").value))

        def run() -> list[Read]:
            folder = self.context.renders.renderer.fetcher.folder_of(remote)
            return objects_in(self._helm(self._chart(folder, self._settings(folder), folder)), name)

        origin = self.context.origin_at(*self.source.keys)
        return Render("helm", name, run, origin, (), self.namespace, is_remote=True)

    def _kustomization(self, folder: Path, settings: Node, top: Path) -> Render:
        renders, path = self.context.renders, kustomization_in(folder)
        if path is None:
            raise NotHereError("It has settings for kustomize, but its folder has no kustomization.")
        own = mapping_in(path.read_text("utf-8-sig", "replace"), path.name)
        build = Build(folder, edited_kustomization(own, settings))
        platform: Platform = replace(
            renders.platform, capabilities=capabilities_of(settings, renders.platform.capabilities)
        )

        def output() -> bytes:
            build.refuse_outside_files(top)
            flags, is_edited = renders.flags_for(build, platform), bool(settings.value)
            return renders.renderer.kustomize(build, flags, is_edited=is_edited, is_private=self.context.is_private)

        return renders.of_build(build, output, self.namespace)

    def _directory(self, folder: Path, settings: Node) -> Render:
        root = self.context.renders.root
        paths = [path for path, _name in directory_files(folder, settings) if not self.context.is_excluded(path)]

        def run() -> list[Read]:
            return [item for path in paths for item in _objects_in_file(path, name_of(path, root))]

        reads = [path.resolve() for path in paths]
        return Render("paths", name_of(folder, root), run, None, reads, self.namespace)


def _objects_in_file(path: Path, name: str) -> list[Read]:
    """Argo CD passes over a file of something else, such as values, whether it can read it or not."""
    text, read = read_file(path, name)
    is_skipped = text is not None and ("+argocd:skip-file-rendering" in text or "kind" not in text)
    return [] if is_skipped else [item for item in read if not isinstance(item, Document) or _has_a_type(item.value)]


def _has_a_type(value: object) -> bool:
    return dig(value, "kind") is not None or dig(value, "apiVersion") is not None
