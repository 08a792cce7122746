"""Works out which files of the trust roots a host should have, and where an authority keeps its own."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import listed, quoted
from ..model.layout import HostGroup, Layout, Pair
from ..model.plans import DistributedFile, FileKind, TrustRootFiles
from ..x509.issuing import SUBJECT_PARTS
from .leaves import LeafSettings, checked_subject


def authority_files(variables: Mapping[str, Any], layout: Layout) -> dict[str, TrustRootFiles]:
    """Returns where an authority keeps each trust root. The user can move and name the server CA."""
    files = {name: TrustRootFiles(spec.pair, dict(spec.subject)) for name, spec in layout.trust_roots.items()}
    server_ca = files[layout.server_ca]
    if ca_path := variables["ca_path"] or layout.ca_path:
        stem = absolute_path(ca_path, "`pki_ca_path`")
        usual = PurePosixPath(variables["root"] or layout.root, layout.server_ca_file)
        if PurePosixPath(f"{stem}.pem") != usual:
            server_ca = replace(server_ca, pair=Pair(f"{stem}.pem", f"{stem}-key.pem"))
    if variables["ca_subject"]:
        server_ca = replace(server_ca, subject=_checked_ca_subject(variables["ca_subject"]))
    return {**files, layout.server_ca: server_ca}


def copies_on_authority(
    layout: Layout, files: Mapping[str, TrustRootFiles], *, is_signer: bool
) -> Iterator[DistributedFile]:
    """Yields the authority's own files, which a rotation updates like those of any other host."""
    for name, stored in files.items():
        spec, pair = layout.trust_roots[name], stored.pair
        if pair != spec.pair:  # It is kept apart, where nothing takes it for a trust file.
            yield DistributedFile(name, FileKind.KEY, pair.key, pair.public)
            yield DistributedFile(name, FileKind.SIGNING, pair.public)
            continue
        yield DistributedFile(name, FileKind.KEY, pair.key)
        yield DistributedFile(name, FileKind.BUNDLE, pair.public)
        if is_signer and name == layout.server_ca:
            if not spec.signing:
                raise KeelsonError("The signer needs the CA apart from the trust file. Set `pki_ca_path` elsewhere.")
            yield DistributedFile(name, FileKind.KEY, pair.key, spec.signing)
            yield DistributedFile(name, FileKind.SIGNING, spec.signing)


def copies_for_groups(layout: Layout, groups: Collection[HostGroup]) -> Iterator[DistributedFile]:
    for spec in layout.trust_roots.values():
        if set(spec.trusted_by) & set(groups):
            yield DistributedFile(spec.name, FileKind.BUNDLE, spec.pair.public)
        if set(spec.key_shared_with) & set(groups):
            yield DistributedFile(spec.name, FileKind.KEY, spec.pair.key, spec.signing)
            if spec.signing:
                yield DistributedFile(spec.name, FileKind.SIGNING, spec.signing)


def copies_for_leaves(layout: Layout, leaves: Sequence[LeafSettings]) -> Iterator[DistributedFile]:
    """Yields the certificate of each leaf's issuer, and the one that a kubeconfig names."""
    names = {wanted.leaf.issuer for wanted in leaves}
    if any(wanted.by_path for wanted in leaves):
        names.add(layout.server_ca)
    for name in sorted(names):
        yield DistributedFile(name, FileKind.BUNDLE, layout.trust_roots[name].pair.public)


def absolute_path(path: str, what: str) -> str:
    if not PurePosixPath(path).is_absolute():
        raise KeelsonError(f"{what} must be an absolute path, not {quoted(path)}.")
    return str(PurePosixPath(path))


def _checked_ca_subject(subject: Mapping[str, object]) -> dict[str, str]:
    country = str(subject.get("C", "US"))
    if subject.keys() - SUBJECT_PARTS.keys() or "CN" not in subject or len(country) != 2:
        raise KeelsonError(f"`pki_ca_subject` takes {listed(SUBJECT_PARTS)}. CN is required, and C is two letters.")
    return {part: checked_subject(str(text)) for part, text in subject.items()}
