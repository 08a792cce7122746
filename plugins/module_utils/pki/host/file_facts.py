"""Reads one file into public facts."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from dataclasses import replace

from ..model.facts import FileFacts
from ..model.layout import is_key, is_kubeconfig
from ..model.plans import Permissions
from ..x509.certificates import load_certificates
from ..x509.dependence import certificates_in
from ..x509.keys import DamagedError, key_id, load_private, load_public, public_pem
from ..x509.kubeconfigs import Kubeconfig
from .permissions import wrong_permissions


def facts_of(file: str, content: bytes, status: os.stat_result, permissions: Permissions) -> FileFacts:
    try:
        facts = _parse(file, content.removeprefix(BOM_UTF8))
    except DamagedError as error:
        return FileFacts(problem=str(error))
    return replace(
        facts, wrong_permissions=wrong_permissions(file, status, permissions), has_bom=content.startswith(BOM_UTF8)
    )


def is_readable(file: str, content: bytes) -> bool:
    """Returns whether the content parses as what the file's name says it is."""
    try:
        _parse(file, content.removeprefix(BOM_UTF8))
    except DamagedError:
        return False
    return True


def _parse(file: str, content: bytes) -> FileFacts:
    if is_key(file):
        carried = next(certificates_in(content), None)
        return FileFacts(key_id=key_id(load_private(content).public_key()), carries=carried.pem if carried else "")
    may_be_bare = file.endswith(".pub") or (file.endswith(".pem") and b"PUBLIC KEY-----" in content)
    if may_be_bare and b"CERTIFICATE-----" not in content:
        return FileFacts(public_keys=tuple(map(public_pem, load_public(content))))
    if not is_kubeconfig(file):
        return FileFacts(certificates=_pems(content))
    config = Kubeconfig.parse(content)
    facts = FileFacts(server=config.server, paths=config.paths, has_other_entries=config.has_other_entries)
    try:
        if config.paths:
            return replace(facts, trusted=_pems(config.ca) if config.ca else ())
        key = load_private(config.key).public_key()
        return replace(
            facts,
            certificates=_pems(config.certificate),
            trusted=_pems(config.ca) if config.ca else (),
            key_id=key_id(key),
        )
    except DamagedError as error:
        return replace(facts, problem=f"embeds data that {error}")


def _pems(content: bytes) -> tuple[str, ...]:
    """Writes the public parts out afresh, so that a key which was pasted into the same file stays behind."""
    return tuple(certificate.pem for certificate in load_certificates(content))
