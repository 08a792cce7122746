"""Lists every warning that the collection can give, with the reason why it is no failure.

A schedule tells someone only when it fails. So what is wrong now is mended, or fails. A notice is for what is right
today and needs a person later. Results take no other warning, and only a row of this table can make one.
"""

from __future__ import annotations

from enum import Enum
from typing import NewType

Notice = NewType("Notice", str)


class NoticeCode(Enum):
    """Each member's value is its row in the manual."""

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")

    def notice(self, text: str) -> Notice:
        return Notice(f"{text} [{self.code}]")


class Code(NoticeCode):
    ANOTHER_TOOL_LISTS_IT = (
        "A Secret that you took over is still on a list of Helm or Argo CD. It holds the right values now, "
        "and that tool could delete or revert it later."
    )
    API_SERVER_WARNS = "The API server accepted a request, and warned of something such as a deprecation."
    CERTIFICATE_EXPIRES_SOON = "A synced certificate is valid today, and expires within `kms_tls_warn_days`."
    HOSTS_OF_ANOTHER_KIND = (
        "The inventory has hosts that this playbook is not for, such as a managed cluster in a run of the PKI. "
        "Nothing was asked for them."
    )
    NOTHING_MATCHES = (
        "No namespace matches a selector yet, or there is no KMSSecret. No Secret is owed until one appears."
    )
    REFRESH_TOKEN_NOT_SAVED = (
        "This run's OIDC login worked, and its new refresh token could not be saved. "
        "If the next login is refused, that run fails."
    )
    RESTART_HELD_BACK = (
        "A workload is paused, or has a partition, so its owner has chosen when its pods are replaced. "
        "It is restarted when that ends."
    )
    SERVER_NOT_VERIFIED = "You turned the check of the API server's certificate off, in the connection or kubeconfig."
    UNKNOWN_IN_DRY_RUN = (
        "A dry run met something that an earlier task may create, such as a namespace or a CRD. "
        "A real run fails if it is still missing."
    )
