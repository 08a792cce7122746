"""Makes each distinct render once, and fetches what it needs from other machines.

A render's key holds the program's version, its arguments and the content of all that it reads. A kustomization is built
in a copy of just the files that the key covers, so one that the key missed would fail the build, and never go stale.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.cleanup import scratch_folder
from ..core.document import dig
from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.text import quoted
from .cache import Cache, Key, Once, digest_of
from .dependencies import missing_dependencies
from .documents import as_yaml
from .kustomizations import NAMES, Build, below, kustomization_in
from .remote_charts import Fetcher, NotFetchedError, Reach, RemoteChart
from .rendering import Chart, helm, kustomize, version_of

_MAX_NESTING = 10
_HAS_A_SECRET = re.compile(rb"""kind["']?\s*:\s*["']?Secret""")


class Renderer:
    """Is safe to share between threads. A render that `is_private` has a Secret's value among its inputs."""

    def __init__(self, reach: Reach, cache: Cache, scratch: Path) -> None:
        self.fetcher = Fetcher(reach, cache, scratch)
        self._reach, self._cache = reach, cache
        self._once = Once()

    def helm(self, chart: Chart, *, defaults: Mapping[str, Any] | None = None, is_private: bool = False) -> bytes:
        """`defaults` takes the place of the chart's own values.yaml."""
        if not chart.path.exists():
            return helm(chart)
        parts = dict(self._parts_of(chart.path))
        parameters = [
            (given.name, given.is_text, given.value if isinstance(given.value, str) else [self._digest(given.value)])
            for given in chart.parameters
        ]
        files = [(place, self._digest(folder)) for place, folder in parts.items()]
        values = (defaults, list(map(self._digest, chart.values_files)), chart.values, parameters)

        def render() -> bytes:
            if len(parts) == 1 and defaults is None:
                return helm(chart)
            with scratch_folder() as scratch:
                copy = _assembled(parts, scratch / chart.path.name)
                if defaults is not None:
                    (copy / "values.yaml").write_bytes(as_yaml(defaults))
                return helm(replace(chart, path=copy))

        key = (self._version("helm"), chart.release, chart.namespace, chart.flags, files, values)
        return self._cached(key, render, is_private=is_private)

    def kustomize(self, build: Build, flags: Sequence[str], *, is_edited: bool, is_private: bool = False) -> bytes:
        """If `is_edited`, the build's fields differ from those in its folder."""
        self._check_bases(build)
        charts = {place: dict(self._parts_of(self._inflated(place, entry))) for place, entry in build.charts()}

        def render() -> bytes:
            with scratch_folder() as scratch:
                copy = build.copy_to(scratch)
                for place, parts in charts.items():
                    _assembled(parts, below(scratch, place))
                if is_edited:
                    (kustomization_in(copy) or copy / NAMES[0]).write_bytes(as_yaml(build.fields[build.folder]))
                return kustomize(copy, flags)

        if build.remote_bases:  # What they hold can change at any time.
            return render()
        try:
            return self._cached(self._key_of(build, flags, charts), render, is_private=is_private)
        except KeelsonError:
            if is_edited or charts:
                raise
        return kustomize(build.folder, flags)  # It may read a file that we cannot tell from its fields.

    def post_render(self, raw: bytes, fields: Mapping[str, Any], *, is_private: bool) -> bytes:
        """Passes rendered objects through kustomize."""

        def render() -> bytes:
            with scratch_folder() as scratch:
                (scratch / "all.yaml").write_bytes(raw)
                (scratch / NAMES[0]).write_bytes(as_yaml({**fields, "resources": ["all.yaml"]}))
                return kustomize(scratch)

        key = (self._version("kustomize"), hashlib.sha256(raw).hexdigest(), fields)
        return self._cached(key, render, is_private=is_private or bool(_HAS_A_SECRET.search(raw)))

    def _key_of(self, build: Build, flags: Sequence[str], charts: Mapping[Path, Mapping[str, Path]]) -> Key:
        def relative(path: Path) -> str:
            return os.path.relpath(path, build.folder)

        read = (*filter(None, map(kustomization_in, build.fields)), *build.files)
        return (
            [self._version("kustomize"), self._version("helm") if charts else ""],
            [flags, build.fields[build.folder]],
            [(relative(path), self._digest(path)) for path in read],
            [(relative(link), relative(target)) for link, target in build.links.items()],
            [(relative(home / place), self._digest(part)) for home in charts for place, part in charts[home].items()],
        )

    def _cached(self, key: Key, render: Callable[[], bytes], *, is_private: bool) -> bytes:
        """What has a Secret in it is kept in memory alone."""

        def stored_or_rendered() -> bytes:
            with self._cache.turn(key):
                output = self._cache.get(key)
                if output is None:
                    output = render()
                    if not _HAS_A_SECRET.search(output):
                        self._cache.put(key, output)
                return output

        return self._once(digest_of(key), render if is_private else stored_or_rendered)

    def _check_bases(self, build: Build) -> None:
        if any(str(dig(fields, "helmGlobals", "chartHome")).startswith("/") for fields in build.fields.values()):
            raise KeelsonError("Its chartHome is an absolute path, to which kustomize would fetch. Make it relative.")
        for base in build.remote_bases:
            try:
                self._reach.check_address(re.sub(r"^(git::)?(github\.com/)", r"https://\2", base).removeprefix("git::"))
                if self._reach.offline:
                    raise NotFetchedError("`offline` is set")
            except NotFetchedError as error:
                raise NotFetchedError(f"A kustomization's remote base could not be fetched, since {error}.") from None

    def _inflated(self, place: Path, entry: Any) -> Path:
        """Returns the folder of a chart in `helmCharts`, so that kustomize never fetches one itself."""
        if place.is_dir() or not dig(entry, "repo"):
            return place
        repository, name, version = (str(dig(entry, key) or "") for key in ("repo", "name", "version"))
        return self.fetcher.folder_of(RemoteChart(repository, name, version))

    def _parts_of(self, chart: Path, place: str = "") -> Iterator[tuple[str, Path]]:
        """Yields the chart's folder and that of each dependency which it lacks, each after its place in the chart."""
        if place.count("/") > 2 * _MAX_NESTING:
            raise KeelsonError("Its dependencies lead in a circle. Correct their `repository`.")
        yield place, chart
        for number, (name, repository, version) in enumerate(missing_dependencies(chart)):
            if repository.startswith("file://"):
                folder = (chart / repository.removeprefix("file://")).resolve()
                if not (folder / "Chart.yaml").is_file():
                    raise KeelsonError(f"The chart's dependency {quoted(name)} is no chart. Correct its `repository`.")
            else:
                folder = self.fetcher.folder_of(RemoteChart(repository, name, version))
            yield from self._parts_of(folder, f"{place}charts/{Path(name).name}-{number}/")

    def _digest(self, path: Path) -> str:
        return self._once(path, lambda: _digest_of_files(path))

    def _version(self, program: str) -> str:
        return self._once(program, lambda: version_of(program))


def _assembled(parts: Mapping[str, Path], target: Path) -> Path:
    for place, folder in parts.items():
        with explain_os_errors("copy", folder):
            shutil.copytree(folder, target / place, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
    return target


def _digest_of_files(path: Path) -> str:
    """Covers a file, or all below a folder that Helm would read, which follows links."""
    digest, entered = hashlib.sha256(), set()
    pending = [path]
    with explain_os_errors("read", path):
        for current in pending:
            digest.update(os.fsencode(f"{current.relative_to(path)}\0"))
            if current.is_file():
                digest.update(hashlib.sha256(current.read_bytes()).digest())
            elif current.is_dir() and current.resolve() not in entered:
                entered.add(current.resolve())
                pending += sorted(child for child in current.iterdir() if child.name != ".git")
            elif current.is_dir():
                digest.update(os.fsencode(os.path.relpath(current.resolve(), path)))
    return digest.hexdigest()
