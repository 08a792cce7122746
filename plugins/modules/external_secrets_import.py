#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: external_secrets_import
short_description: Write files of entries that replace a cluster's ExternalSecrets
version_added: 0.3.0
description:
  - Translates each ExternalSecret that reads from Vault into an entry for the C(files) of
    M(keelson.cluster.kms_secret_sync), and compares what that entry would give with the Secret that is there.
  - It writes nothing to the cluster, and shows no value. It fails unless every entry is identical.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kubernetes
  - keelson.cluster.kms
  - keelson.cluster.kms.identity
options:
  dest:
    description: The folder that gets a file for each namespace.
    type: path
    required: true
  namespace:
    description: Import only the ExternalSecrets of this namespace.
    type: str
  exclude:
    description: ExternalSecrets to leave out, as C(namespace/name), with C(*) as a wildcard.
    type: list
    elements: str
  overwrite:
    description: Replace a file that is there and differs.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Import one namespace
  keelson.cluster.external_secrets_import:
    namespace: shop
    dest: secrets
"""

RETURN = r"""
secrets:
  description: Each ExternalSecret with its C(verdict), which is C(identical), C(differs) or C(cannot be expressed).
  returned: unless they could not be listed
  type: list
  elements: dict
  sample: [{namespace: shop, name: reports, verdict: differs, detail: in the keys DSN}]
files:
  description: The files of entries.
  returned: with RV(secrets)
  type: list
  elements: str
lines:
  description: The table, for people to read.
  returned: with RV(secrets)
  type: list
  elements: str
"""

from pathlib import Path

from ..module_utils.core.consent import Consent
from ..module_utils.core.outcomes import Answer
from ..module_utils.kms.external_secrets.importing import ImportOptions, import_external_secrets
from ..module_utils.kms.settings import SyncSettings
from ..module_utils.kms.stores.options import STORE_OPTIONS, Stores
from ..module_utils.kube.client import connect
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module

OPTIONS = {
    **KUBERNETES_OPTIONS,
    **STORE_OPTIONS,
    "dest": {"type": "path", "required": True},
    "namespace": {"type": "str"},
    "exclude": {"type": "list", "elements": "str"},
    "overwrite": {"type": "bool", "default": False},
}


def run(task: Task) -> Answer:
    params = task.params
    options = ImportOptions(
        dest=Path(params["dest"]),
        namespace=params["namespace"] or "",
        exclude=Consent.parse("exclude", params["exclude"]),
        overwrite=params["overwrite"],
        settings=SyncSettings(Stores.parse(params, task.environ)),
    )
    with connect(params, task.environ, read_only=True) as client:
        return import_external_secrets(client, options, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS)


if __name__ == "__main__":
    main()
