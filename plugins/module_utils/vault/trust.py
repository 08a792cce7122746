"""Holds the TLS settings for Vault, with the precedence that the `vault` command gives them."""

from __future__ import annotations

import ssl
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.http.tls import UnusablePemError, add_client_certificate, client_context


@dataclass(frozen=True, repr=False)
class VaultTls:
    ca_cert: str = ""
    ca_text: str = ""
    ca_path: str = ""
    client_cert: str = ""
    client_key: str = ""
    server_name: str = ""

    def context(self) -> ssl.SSLContext:
        try:
            context = client_context(self._authority())
        except (OSError, UnusablePemError):
            raise KeelsonError(
                "Vault's CA file cannot be read, or is not PEM. Check `vault_ca_cert`, VAULT_CACERT or VAULT_CAPATH."
            ) from None
        if bool(self.client_cert) != bool(self.client_key):
            raise KeelsonError("Give both `vault_client_cert` and `vault_client_key`, or neither.")
        try:
            if self.client_cert:
                add_client_certificate(context, _content(self.client_cert), _content(self.client_key))
        except UnusablePemError as error:
            raise KeelsonError(f"{error} Check `vault_client_cert` and `vault_client_key`.") from None
        return context

    def _authority(self) -> bytes | None:
        if self.ca_cert:
            return Path(self.ca_cert).read_bytes()
        if self.ca_text:
            return self.ca_text.encode()
        if self.ca_path:  # The files may have any names, where OpenSSL would want their hashes.
            return b"\n".join(file.read_bytes() for file in sorted(Path(self.ca_path).rglob("*")) if file.is_file())
        return None


def _content(name: str) -> bytes:
    with explain_os_errors("read", Path(name)):
        return Path(name).read_bytes()
