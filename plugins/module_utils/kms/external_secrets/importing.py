"""Reads a cluster's ExternalSecrets, writes a file of entries for each namespace, and says how each compares."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...core.consent import Consent
from ...core.document import at
from ...core.errors import KeelsonError, or_raise
from ...core.files import PUBLIC, explain_os_errors, locked, write_atomically
from ...core.outcomes import Answer, Ref
from ...core.results import as_text, within
from ...core.text import listed, printable, quoted
from ...core.threads import map_catching_errors
from ...kube.client import KubeClient
from ...kube.discovery import Discovery
from ...kube.resources import SECRETS, Object
from ..declare.entries import from_entry
from ..declare.files import FILE_VERSION, checked_entry
from ..declare.sources import Source
from ..settings import SyncSettings
from ..stores.base import Fetched, Scope
from ..stores.sessions import Sessions
from ..targets.content import values_of
from ..targets.keys import join_inputs, render_keys
from .translation import translate

IDENTICAL, DIFFERS, INEXPRESSIBLE = "identical", "differs", "cannot be expressed"
_GROUP = "external-secrets.io"
_ROW_BYTES = 300_000


@dataclass(frozen=True, repr=False)
class ImportOptions:
    dest: Path
    namespace: str
    exclude: Consent
    overwrite: bool
    settings: SyncSettings


@dataclass(frozen=True, repr=False)
class _Import:
    ref: Ref
    verdict: str = ""
    detail: str = ""
    entry: Mapping[str, Any] | None = None
    source: Source | None = None

    @property
    def row(self) -> dict[str, str]:
        return {
            "namespace": self.ref.namespace,
            "name": self.ref.name,
            "verdict": self.verdict,
            "detail": as_text(self.detail),
        }


def import_external_secrets(client: KubeClient, options: ImportOptions, *, check_mode: bool) -> Answer:
    or_raise(options.settings.stores.vault)
    kind, _is_namespaced = Discovery(client).find_in_group(_GROUP, "ExternalSecret")
    resources = {kind.ref(obj): obj for obj in client.list_all(kind, options.namespace)}
    resources = {ref: obj for ref, obj in sorted(resources.items()) if not options.exclude.covers(ref.path)}
    if not resources:
        raise KeelsonError("There is no ExternalSecret to import. Check the connection, `namespace` and `exclude`.")
    stores = _Stores(client)
    imports = _compared(client, [_translated(ref, obj, stores, options.settings) for ref, obj in resources.items()])

    files = _files(imports, options.dest)
    changed = _write(files, overwrite=options.overwrite, check_mode=check_mode)
    imports.sort(key=lambda one: one.verdict == IDENTICAL)
    rows = within(_ROW_BYTES, (one.row for one in imports))
    counts = Counter(one.verdict for one in imports)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    lines = [*_table(rows), f"{summary}. The entries {'would be' if check_mode else 'are'} in {options.dest}."]
    rest = len(imports) - counts[IDENTICAL]
    failure = f"{rest} ExternalSecrets cannot be replaced yet. Mend them, or name them in `exclude`." if rest else None
    return Answer({"secrets": rows, "files": list(map(str, files)), "lines": lines}, client.warnings, failure, changed)


class _Stores:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._read: dict[Ref, Object | None] = {}

    def vault_of(self, namespace: str, reference: Object) -> Object:
        kind, is_namespaced = self._discovery.find_in_group(_GROUP, str(reference.get("kind") or "SecretStore"))
        ref = Ref(kind.kind, namespace if is_namespaced else "", str(reference.get("name")))
        if ref not in self._read:
            self._read[ref] = self._client.get(kind, ref.namespace, ref.name)
        providers = at(self._read[ref], "spec.provider")
        if not isinstance(providers, dict):
            raise KeelsonError(f"Its {ref} does not exist.")
        if not isinstance(providers.get("vault"), dict):
            raise KeelsonError(f"Its {ref} is of {listed(providers)}, and not of Vault. Use `values` with a lookup.")
        return dict(providers["vault"])


def _translated(ref: Ref, resource: Object, stores: _Stores, settings: SyncSettings) -> _Import:
    try:
        entry = translate(resource, partial(stores.vault_of, ref.namespace))
        (source,) = from_entry(checked_entry(entry), None, settings)
    except KeelsonError as error:
        return _Import(ref, INEXPRESSIBLE, str(error))
    return _Import(ref, entry=entry, source=source)


def _compared(client: KubeClient, imports: Sequence[_Import]) -> list[_Import]:
    sources = {one.ref: one.source for one in imports if one.source}
    with closing(Sessions()) as sessions:
        reads = sessions.fetch(scope for source in sources.values() for scope in source.scopes)
    differences = map_catching_errors(lambda ref: _difference(client, sources[ref], reads), sources)
    verdicts = {ref: (DIFFERS, str(detail)) if detail else (IDENTICAL, "") for ref, detail in differences.items()}
    return [
        replace(one, verdict=verdicts[one.ref][0], detail=verdicts[one.ref][1]) if one.source else one
        for one in imports
    ]


def _difference(client: KubeClient, source: Source, reads: Mapping[Scope, Fetched | KeelsonError]) -> str:
    ours = render_keys(source.mapping, join_inputs(source.inputs, [or_raise(reads[scope]) for scope in source.scopes]))
    secret = client.get(SECRETS, source.target.namespace, source.target.name)
    if secret is None:
        return f"{source.target} does not exist."
    theirs = values_of(secret)
    keys = [key for key in {*ours, *(() if source.merge else theirs)} if ours.get(key) != theirs.get(key)]
    if keys:
        return f"in the keys {listed(keys, 20)}"
    return "" if source.merge or secret["type"] == source.type else f"in its type, which is {quoted(secret['type'])}"


def _files(imports: Sequence[_Import], dest: Path) -> dict[Path, bytes]:
    import yaml

    entries = defaultdict(list)
    for one in imports:
        if one.entry:
            entries[dest / f"{one.ref.namespace}.yml"].append(one.entry)
    documents = {path: {"version": FILE_VERSION, "secrets": some} for path, some in entries.items()}
    return {path: yaml.safe_dump(one, sort_keys=False, width=120).encode() for path, one in documents.items()}


def _write(files: Mapping[Path, bytes], *, overwrite: bool, check_mode: bool) -> bool:
    """Writes none of the files if one of them may hold someone's edits."""
    stale = {path: content for path, content in files.items() if _content_of(path) != content}
    if (edited := [str(path) for path in stale if path.exists()]) and not overwrite:
        raise KeelsonError(f"{listed(edited)} holds other entries. Choose another `dest`, or set `overwrite`.")
    for path, content in () if check_mode else stale.items():
        with locked(path.parent):
            write_atomically(path, content, PUBLIC)
    return bool(stale)


def _content_of(path: Path) -> bytes | None:
    with explain_os_errors("read", path):
        return path.read_bytes() if path.exists() else None


def _table(rows: Sequence[Mapping[str, str]]) -> list[str]:
    names = [f"{row['namespace']}/{row['name']}" for row in rows]
    width = max(map(len, names))
    lines = (
        f"{name:{width}}  {row['verdict']:{len(INEXPRESSIBLE)}}  {row['detail']}" for name, row in zip(names, rows)
    )
    return [printable(line.rstrip()) for line in lines]
