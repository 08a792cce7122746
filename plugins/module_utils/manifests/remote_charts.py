"""Fetches charts from Helm repositories and OCI registries, with the real Helm and the user's own logins.

The addresses come from manifests, which are untrusted. No credential that a manifest names is ever used.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urljoin, urlsplit

from ..core.document import Node, dig
from ..core.errors import KeelsonError
from ..core.files import PRIVATE, write_atomically
from ..core.http.proxies import is_loopback
from ..core.programs import OverdueError, run_program
from ..core.text import quoted
from ..core.waiting import Deadline
from .cache import Cache, Once
from .dependencies import entries_of
from .documents import as_yaml, children
from .overrides import mapping_in

SECONDS = 60
MAX_ARCHIVE_BYTES = 20 * 1024 * 1024
_MAX_UNPACKED_BYTES = 100 * 1024 * 1024  # This is Helm's own limit.
_MAX_MEMORY_KILOBYTES = 2 * 1024 * 1024  # Helm keeps a whole download in memory, however long it goes on.
_EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][-+.\w]+)?|sha256:[0-9a-f]{64}")
_NAME = re.compile(r"\w[-.\w]*(?:/\w[-.\w]*)*", re.ASCII)
_CAUSES = {
    r"out of memory|cannot allocate": "it is too large",
    r"\b40[13]\b|nauthorized|denied": "it needs a login. Use `helm repo add` or `helm registry login`",
    r"x509|certificate": "its host's certificate is not trusted",
    r"not found|\b404\b|could not locate|no chart": "its repository has no such chart or version",
    r"no such host|refused|unreachable|dial tcp": "its host cannot be reached",
}


class NotFetchedError(KeelsonError):
    """Something that a render needs lies on another machine, and could not or may not be fetched."""


@dataclass(frozen=True)
class RemoteChart:
    repository: str  # This is a URL, or for a registry oci://HOST/PATH.
    name: str
    version: str = ""  # It can be a range, or in a registry a digest.

    @property
    def is_oci(self) -> bool:
        return self.repository.startswith("oci://")


@dataclass(frozen=True)
class Reach:
    """Where an audit may fetch from."""

    offline: bool = False
    hosts: Sequence[str] | None = None  # These are wildcards. None allows every host.

    def check_address(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            scheme, host = parts.scheme, parts.hostname or ""
        except ValueError:
            scheme = host = ""
        if not host or not (scheme in ("https", "oci") or (scheme == "http" and is_loopback(host))):
            raise NotFetchedError("its address is neither https:// nor oci://")
        if "@" in parts.netloc:
            raise NotFetchedError("its address holds a login. Use `helm repo add` or `helm registry login`")
        names = (host, parts.netloc)
        if self.hosts is not None and not any(fnmatchcase(n, p.lower()) for n in names for p in self.hosts):
            raise NotFetchedError(f"`chart_hosts` does not have {quoted(host)}")


class Fetcher:
    """Is safe to share between threads. It fetches each chart, and each repository's index, once."""

    def __init__(self, reach: Reach, cache: Cache, scratch: Path) -> None:
        self._reach, self._cache, self._scratch = reach, cache, scratch
        self._once = Once()
        self._silent_hosts: set[str] = set()

    def folder_of(self, chart: RemoteChart) -> Path:
        """Returns the unpacked chart, which nobody may change."""
        try:
            return self._once(chart, lambda: _unpacked(self._archive(chart), self._folder_for(chart)))
        except NotFetchedError as error:
            name = quoted(f"{chart.name} {chart.version}".strip())
            raise NotFetchedError(f"The chart {name} could not be fetched, since {error}.") from None

    def _archive(self, chart: RemoteChart) -> bytes:
        """What a range stands for can change, so its last answer serves only when we are offline."""
        chart = replace(chart, repository=self._address_of(chart.repository))
        self._reach.check_address(chart.repository)
        if not _NAME.fullmatch(chart.name):
            raise NotFetchedError("that is no chart's name")
        key = ("chart", chart.repository.rstrip("/"), chart.name, chart.version)
        with self._cache.turn(key):
            is_reusable = self._reach.offline or _EXACT_VERSION.fullmatch(chart.version)
            if is_reusable and (archive := self._cache.get(key)):
                return archive
            if self._reach.offline:
                raise NotFetchedError("`offline` is set, and it is not in the cache")
            archive = self._pull(chart)
            self._cache.put(key, archive)
            return archive

    def _address_of(self, repository: str) -> str:
        """A chart's dependency can go by the name that the user has given its repository."""
        if alias := re.fullmatch(r"(?:@|alias:)(.+)", repository):
            return next((own["url"].text() for own in self._users_own() if own["name"].value == alias[1]), repository)
        return repository

    def _users_own(self) -> list[Node]:
        def read() -> list[Node]:
            path = self._helm(["env", "HELM_REPOSITORY_CONFIG"], self._scratch, "", Deadline(SECONDS))
            return entries_of(Path(path.decode().strip()), "repositories")

        return self._once("the user's repositories", read)

    def _pull(self, chart: RemoteChart) -> bytes:
        folder, deadline = self._folder_for(("pull", chart)), Deadline(SECONDS)

        def helm(*arguments: str) -> bytes:
            return self._helm(arguments, folder, urlsplit(chart.repository).netloc, deadline)

        if chart.is_oci:
            _pull_from_registry(chart, helm)
        else:
            self._pull_from_repository(chart, helm)
        archive = next(folder.glob("*.tgz"), None)
        if archive is None or archive.stat().st_size > MAX_ARCHIVE_BYTES:
            raise NotFetchedError(f"it is larger than {MAX_ARCHIVE_BYTES >> 20} MiB" if archive else "Helm saved none")
        return archive.read_bytes()

    def _pull_from_repository(self, chart: RemoteChart, helm: Callable[..., bytes]) -> None:
        """An index can send Helm anywhere, so the version is settled and its address checked first."""
        url = chart.repository.rstrip("/")
        home = self._once(("index", url), lambda: self._with_index(url, helm))
        flags, name = _flags_for(home), f"own/{chart.name}"
        matches = json.loads(helm("search", "repo", *flags, f"--version={chart.version or '*'}", "--output=json", name))
        version = next((match["version"] for match in matches if match["name"] == name), None)
        if version is None:
            raise NotFetchedError("its repository has no such chart or version")
        for address in _addresses_in((home / "own-index.yaml").read_text(errors="replace"), chart.name, version):
            self._reach.check_address(urljoin(f"{url}/", address))
        helm("pull", *flags, f"--version={version}", name)

    def _with_index(self, url: str, helm: Callable[..., bytes]) -> Path:
        """Lists this one repository, as `own`, with the login that the user's own list has for it."""
        home = self._folder_for(url)
        login: Any = next((own.value for own in self._users_own() if own["url"].text().rstrip("/") == url), {})
        repositories = {"repositories": [{**login, "name": "own", "url": url}]}
        write_atomically(home / "repositories.yaml", as_yaml(repositories), PRIVATE)
        helm("repo", "update", *_flags_for(home))
        if not (home / "own-index.yaml").is_file():  # Helm 3 reports that and succeeds.
            raise NotFetchedError("its repository gave no index")
        return home

    def _helm(self, arguments: Sequence[str], folder: Path, host: str, deadline: Deadline) -> bytes:
        silence = NotFetchedError(f"{quoted(host)} did not answer within {SECONDS:g} s")
        if host in self._silent_hosts:
            raise silence
        command = ["sh", "-c", f'ulimit -d {_MAX_MEMORY_KILOBYTES} 2>/dev/null; exec helm "$@"', "helm", *arguments]
        environ = {**os.environ, "TMPDIR": str(folder), "HELM_CONTENT_CACHE": str(folder / "content")}
        try:
            finished = run_program(command, folder=folder, seconds=deadline.remaining, environ=environ, label="helm")
        except OverdueError:
            self._silent_hosts.add(host)
            raise silence from None
        if not finished.succeeded:  # Its words could quote a login.
            output = finished.stderr + finished.stdout.decode(errors="replace")
            causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, output))
            unknown = "`helm pull` failed. Run it by hand to see why"
            raise NotFetchedError("helm is not on the PATH" if finished.code == 127 else next(causes, unknown))
        return finished.stdout

    def _folder_for(self, key: object) -> Path:
        folder = self._scratch / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        folder.mkdir(exist_ok=True)
        return folder


def _flags_for(home: Path) -> list[str]:
    return [f"--repository-config={home / 'repositories.yaml'}", f"--repository-cache={home}"]


def _pull_from_registry(chart: RemoteChart, helm: Callable[..., bytes]) -> None:
    address = f"{chart.repository.rstrip('/')}/{chart.name}"
    is_digest = chart.version.startswith("sha256:")
    arguments = [f"{address}@{chart.version}"] if is_digest else [f"--version={chart.version}", address]
    try:
        helm("pull", *arguments)
    except NotFetchedError:
        if not is_loopback(urlsplit(address).hostname or ""):
            raise
        helm("pull", "--plain-http", *arguments)


def _addresses_in(index: str, name: str, version: str) -> list[str]:
    """An index can have 30 MB. In the layout that Helm writes, one chart's part is found without parsing the rest."""
    part = re.search(rf"^entries:\n(?:  .*\n|\n)*?(  {re.escape(name)}:\n(?:  [- ].*\n|\n)*)", index, re.MULTILINE)
    entries = dig(mapping_in(f"entries:\n{part[1]}" if part else index, "The repository's index"), "entries", name)
    urls = [dig(entry, "urls") for _index, entry in children(entries) if str(dig(entry, "version")) == version]
    if not any(urls):
        raise NotFetchedError("its repository's index has no address for it")
    return [str(url) for some in urls for _index, url in children(some)]


def _unpacked(archive: bytes, folder: Path) -> Path:
    """Writes only plain files, and only below the folder."""
    chart, size = folder / "chart", 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
            for member in tar:
                parts, size = PurePosixPath(member.name).parts[1:], size + member.size + tarfile.BLOCKSIZE
                if size > _MAX_UNPACKED_BYTES:
                    raise NotFetchedError(f"it unpacks to more than {_MAX_UNPACKED_BYTES >> 20} MiB")
                if ".." in parts:
                    raise NotFetchedError("it has a file outside its folder")
                if member.isfile() and parts and (content := tar.extractfile(member)):
                    chart.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
                    chart.joinpath(*parts).write_bytes(content.read())
    except (tarfile.TarError, OSError, EOFError):
        raise NotFetchedError("its archive cannot be unpacked") from None
    (chart / ".helmignore").unlink(missing_ok=True)  # Helm applies it to a folder, and not to an archive.
    return chart
