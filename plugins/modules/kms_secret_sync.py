#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kms_secret_sync
short_description: Keep Kubernetes Secrets equal to paths in a secret store
version_added: 0.1.0
description:
  - Takes values from Vault, OpenBao, luxfi/kms or Ansible's own lookups, and writes them to Secrets, only where they
    differ.
  - With only connection options it syncs every KMSSecret resource. O(secrets) declares Secrets with no CRD.
  - A Secret is written whole or not at all. A failed read or an empty path fails that item and leaves its Secret
    untouched; the other items finish, and then the task fails.
  - No value is ever returned, logged or shown in a diff, so the task needs no C(no_log).
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kubernetes
  - keelson.cluster.kms
  - keelson.cluster.kms.identity
options:
  secrets:
    description: Secrets to sync, in place of the KMSSecret resources. An empty list syncs none; null counts as unset.
    type: list
    elements: dict
    suboptions:
      name:
        description: The name of the Secret or ConfigMap.
        type: str
        required: true
      namespace:
        description: Its namespace. Defaults to O(namespace).
        type: str
      namespace_selector:
        description:
          - A label selector such as C(team=shop), in place of O(secrets[].namespace).
          - Each namespace that matches gets a copy, and loses it when it stops matching.
        type: str
        version_added: 0.2.0
      store:
        description: In place of O(store).
        type: str
        choices: [zap, vault]
        version_added: 0.2.0
      path:
        description:
          - The path in the store. For Vault it is what C(vault kv get) takes.
          - To older luxfi/kms servers C(app) and C(/app) are two paths.
        type: str
        default: /
      env:
        description: The environment in luxfi/kms. Vault has none.
        type: str
        default: default
      version:
        description: The version to read from Vault's KV version 2. By default, the newest.
        type: int
        version_added: 0.2.0
      values:
        description:
          - A mapping of names to values that Ansible has filled in, from ansible-vault or any lookup, in place of a
            path.
          - A value that is empty or missing fails the entry. V(false) stands for no such mapping.
        type: raw
        default: false
        version_added: 0.3.0
      rewrite:
        description: Rules that rename keys by pattern, one after the other, after C(rename).
        type: list
        elements: dict
        version_added: 0.3.0
        suboptions:
          pattern:
            description: A regular expression. Each match in a name is replaced.
            type: str
            required: true
          replacement:
            description: Its replacement, in which C(${1}) or C(${name}) is a group.
            type: str
            required: true
      sources:
        description: Several paths to draw on, in place of O(secrets[].path).
        type: list
        elements: dict
        version_added: 0.2.0
        suboptions:
          path:
            description: The path in the store. Required unless it has C(values).
            type: str
          values:
            description:
              - A mapping of names to values that Ansible has filled in, from ansible-vault or any lookup, in place of a
                path.
              - A value that is empty or missing fails the entry. V(false) stands for no such mapping.
            type: raw
            default: false
            version_added: 0.3.0
          rewrite:
            description: Rules that rename keys by pattern, one after the other, after C(rename).
            type: list
            elements: dict
            version_added: 0.3.0
            suboptions:
              pattern:
                description: A regular expression. Each match in a name is replaced.
                type: str
                required: true
              replacement:
                description: Its replacement, in which C(${1}) or C(${name}) is a group.
                type: str
                required: true
          store:
            description: In place of the entry's store.
            type: str
            choices: [zap, vault]
          env:
            description: In place of the entry's environment.
            type: str
          version:
            description: The version to read from Vault.
            type: int
          keys:
            description: The names to take from this path. By default, all.
            type: list
            elements: str
          recursive:
            description: Also read the paths below.
            type: bool
            default: false
          split_json:
            description: Names at this path whose JSON objects are split into their members.
            type: list
            elements: str
          rename:
            description: New names for values of this path, which templates then use too.
            type: dict
          override:
            description: Let this path replace values of earlier ones. Otherwise a name at two paths is an error.
            type: bool
            default: false
      split_json:
        description: Names whose values are JSON objects. Each is replaced by its members.
        type: list
        elements: str
        version_added: 0.2.0
      registry:
        description: Makes a pull secret for a container registry, of type C(kubernetes.io/dockerconfigjson).
        type: dict
        version_added: 0.2.0
        suboptions:
          server:
            description: The registry, such as C(registry.example.com). By default it is read from the store.
            type: str
          username:
            description: The user. By default it is read from the store.
            type: str
          server_key:
            description: The server's name in the store, if that is not C(server).
            type: str
          username_key:
            description: The user's name in the store, if that is not C(username).
            type: str
          password_key:
            description: The password's name in the store, if that is not C(password).
            type: str
      labels:
        description: Labels to set. One that is taken out of this option is removed from the object.
        type: dict
        version_added: 0.2.0
      annotations:
        description: Annotations to set, and likewise to remove.
        type: dict
        version_added: 0.2.0
      keys:
        description: The names to sync, which must all exist. By default, every name at the path.
        type: list
        elements: str
      type:
        description: The Secret's type.
        type: str
        default: Opaque
      kind:
        description: What to write. Anyone who may read a ConfigMap sees its values.
        type: str
        choices: [Secret, ConfigMap]
        default: Secret
      state:
        description: V(absent) deletes the object, or with O(secrets[].merge) the keys that this path put there.
        type: str
        choices: [present, absent]
        default: present
      recursive:
        description: Also read the paths below. One name at two paths is an error.
        type: bool
        default: false
      rename:
        description: A key for each name in the store that should not keep its own.
        type: dict
      template:
        description:
          - Keys and their Go templates, in which C(.NAME) is a value, with pipes and functions such as C(urlquery).
          - Tag each with C(!unsafe), or Ansible takes it for Jinja.
        type: dict
      include_all:
        description: Keep the fetched keys beside those of O(secrets[].template).
        type: bool
        default: false
      merge:
        description: Keep only our keys in an object that someone else owns, which must exist.
        type: bool
        default: false
      mnemonic:
        description: In place of O(mnemonic).
        type: str
      service_path:
        description: In place of O(service_path).
        type: str
  files:
    description:
      - Paths and globs of YAML files, each with the C(version) 1 and a list C(secrets) of entries as in O(secrets).
      - Their templates need no tag. A pattern that matches nothing fails, and a file that cannot be read stops pruning.
    type: list
    elements: path
    version_added: 0.3.0
  chdir:
    description: The folder that O(files) are relative to.
    type: path
    version_added: 0.3.0
  set_name:
    description: Names this task's O(secrets) and O(files), so that O(prune) can tell them from those of other tasks.
    type: str
  resources:
    description:
      - Whether to sync the KMSSecret resources.
      - By default, only when neither O(secrets) nor O(files) is given.
    type: bool
  namespace:
    description: Sync only the resources in this namespace. Also the default for O(secrets[].namespace).
    type: str
  label_selector:
    description: Sync only the resources that match, such as C(team=shop,tier!=test).
    type: str
  only_path:
    description:
      - Sync only the sources at or below this path in the store, and the recursive sources above it.
      - The task fails if none of them reads the path. Nothing is pruned.
    type: str
  emergency:
    description:
      - Says that the values at O(only_path) must be replaced.
      - A Secret that is pinned to a version of them then fails.
    type: bool
    default: false
    version_added: 0.3.0
  api_groups:
    description: The API groups in which to look for KMSSecrets. At least one must be served.
    type: list
    elements: str
    default: [secrets.lux.network, kms.hanzo.ai]
  allowed_hosts:
    description:
      - What a resource's C(hostAPI) may be. Host, port and whether it is C(https) must all match.
      - By default only C(zap.kms.svc.cluster.local). With O(endpoint), no resource chooses its host.
    type: list
    elements: str
  allowed_paths:
    description:
      - Maps a namespace, with C(*) as a wildcard, to the paths at or below which its resources may read.
      - A path may start with C(env:), and C({namespace}) in it stands for the resource's namespace.
      - By default a resource is kept to C(secret/{namespace}) in Vault, and to C({namespace}) in luxfi/kms.
    type: dict
  mnemonic_namespace:
    description:
      - Where a resource of Hanzo's kms-operator has its Secret C(NAME-mnemonic), if that is not beside it.
      - An empty string turns this off.
    type: str
    default: hanzo
    version_added: 0.2.0
  allow_shared_mnemonic:
    description:
      - Let resources use a Secret in O(mnemonic_namespace) that is not named after them.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
    version_added: 0.2.0
  tls_warn_days:
    description: Warn of a TLS Secret whose certificate expires within this many days.
    type: int
    default: 30
    version_added: 0.2.0
  take_over:
    description:
      - Replace the data of a Secret that neither this module nor a KMSSecret operator wrote, and remove its owners.
      - V(true), or a list of the Secrets as C(namespace/name), with C(*) as a wildcard.
    type: raw
  allow_cross_namespace:
    description:
      - Let a resource write a Secret in another namespace than its own.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
  allow_key_loss:
    description:
      - Let a Secret lose three or more keys that are over half of it, which is how a half-restored store looks.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
  allow_replace:
    description:
      - Delete and make anew a Secret whose type must change, or that is immutable and differs.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
  allow_deletion:
    description:
      - Let a Secret be pruned, or a selector's copy be removed, although it is in use or goes with most of its set.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
    version_added: 0.3.0
  allow_old_values:
    description:
      - Do not await the restart of a workload, and do not fail while it has old values.
      - V(true), or a list of the workloads as for O(take_over).
    type: raw
    version_added: 0.3.0
  allow_skipped_names:
    description:
      - Leave out the names in the store that cannot be keys of a Secret.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
    version_added: 0.3.0
  allow_bad_certificate:
    description:
      - Write a TLS Secret whose certificate is unreadable, expired or not yet valid, unless it replaces one that works.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
    version_added: 0.3.0
  allow_pinned:
    description:
      - Let an O(emergency) sync pass a Secret that is pinned to a version.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
    version_added: 0.3.0
  prune:
    description:
      - Delete our Secrets and ConfigMaps whose resource is gone or names them no more, or that have left O(set_name).
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
  restart:
    description:
      - Restart each workload with the annotation C(keelson.cluster/auto-reload) when something that it uses changes.
      - Without the right to list workloads, no Secret's data is changed, and with V(true) none is created either.
    type: bool
  restart_batch:
    description:
      - How many workloads restart at a time.
      - By default, 3.
      - Each batch is awaited, and a failed rollout stops the rest.
    type: int
  restart_timeout:
    description: Seconds that each rollout may take.
    type: float
    default: 300
"""

EXAMPLES = r"""
- name: Sync every KMSSecret resource, through a forwarded port
  keelson.cluster.kms_secret_sync:
    endpoint: 127.0.0.1:9999

- name: Sync two Secrets with no CRD
  keelson.cluster.kms_secret_sync:
    endpoint: 127.0.0.1:9999
    namespace: shop
    secrets:
      - name: database-copy
        path: shop/database
        env: prod
      - name: payments-key
        path: shop/payments
        env: prod
        keys: [API_KEY]
        rename: {API_KEY: api-key}
      - name: database-url
        path: shop/database
        env: prod
        template:
          URL: !unsafe "postgres://{{ .USERNAME }}:{{ .PASSWORD | urlquery | replace `+` `%20` }}@db/shop"

- name: Put a pull secret from Vault into every namespace of a team
  keelson.cluster.kms_secret_sync:
    store: vault
    secrets:
      - name: registry
        namespace_selector: team=shop
        path: secret/shop/registry
        registry: {server: registry.example.com}
"""

RETURN = r"""
outcomes:
  description: What became of each object, failures first and changes next. At most 1000 are listed.
  returned: unless the task failed before it had a plan
  type: list
  elements: dict
  contains:
    kind:
      description: The object's kind.
      type: str
    namespace:
      description: Its namespace, or an empty string.
      type: str
    name:
      description: Its name.
      type: str
    action:
      description: What was done, or in check mode would be.
      type: str
      choices: [created, updated, deleted, unchanged, failed]
    reasons:
      description: Why, in words for people.
      type: list
      elements: str
outcomes_omitted:
  description: How many outcomes were left out of RV(outcomes) to keep the result small.
  returned: with RV(outcomes)
  type: int
summary:
  description: The count of each action, omitted outcomes included.
  returned: with RV(outcomes)
  type: dict
  sample: {created: 1, updated: 0, deleted: 0, unchanged: 2, failed: 0}
not_restarted:
  description: The workloads that use a changed Secret and were not restarted, each with a C(reason). At most 50 kB.
  returned: with RV(outcomes)
  type: list
  elements: dict
  sample: [{kind: Deployment, namespace: shop, name: web, reason: it is paused}]
pinned:
  description: The Secrets that are pinned to a version, each with a C(reason) that names it. At most 20 kB.
  returned: with RV(outcomes)
  type: list
  elements: dict
  sample: [{kind: Secret, namespace: shop, name: cache, reason: pinned to version 1 of secret/shop/cache}]
  version_added: 0.3.0
certificates:
  description: The TLS Secrets that are in sync, those with problems first and then by expiry. At most 40 kB.
  returned: with RV(outcomes)
  type: list
  elements: dict
  sample: [{namespace: shop, name: web-tls, not_after: "2027-03-01T00:00:00Z", days_left: 64, problems: []}]
  version_added: 0.2.0
certificates_omitted:
  description: How many were left out of RV(certificates).
  returned: with RV(outcomes)
  type: int
  version_added: 0.2.0
"""

from pathlib import Path

from ..module_utils.core.outcomes import Report
from ..module_utils.kms.declare.entry_options import ENTRY_OPTIONS
from ..module_utils.kms.declare.files import read_entry_files
from ..module_utils.kms.settings import SyncSettings
from ..module_utils.kms.stores.options import STORE_OPTIONS
from ..module_utils.kms.sync import sync
from ..module_utils.kube.client import connect
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module

OPTIONS = {
    **KUBERNETES_OPTIONS,
    **STORE_OPTIONS,
    "secrets": {"type": "list", "elements": "dict", "options": ENTRY_OPTIONS, "no_log": False},
    "files": {"type": "list", "elements": "path"},
    "chdir": {"type": "path"},
    "resources": {"type": "bool"},
    "namespace": {"type": "str"},
    "label_selector": {"type": "str"},
    "set_name": {"type": "str"},
    "only_path": {"type": "str"},
    "api_groups": {"type": "list", "elements": "str", "default": ["secrets.lux.network", "kms.hanzo.ai"]},
    "allowed_hosts": {"type": "list", "elements": "str"},
    "allowed_paths": {"type": "dict"},
    "mnemonic_namespace": {"type": "str", "default": "hanzo"},
    "allow_shared_mnemonic": {"type": "raw"},
    "tls_warn_days": {"type": "int", "default": 30},
    "allow_replace": {"type": "raw"},
    "prune": {"type": "raw"},
    "restart": {"type": "bool"},
    "restart_batch": {"type": "int"},
    "restart_timeout": {"type": "float", "default": 300},
    "take_over": {"type": "raw"},
    "allow_cross_namespace": {"type": "raw"},
    "allow_key_loss": {"type": "raw", "no_log": False},
    "allow_deletion": {"type": "raw"},
    "allow_old_values": {"type": "raw"},
    "allow_skipped_names": {"type": "raw"},
    "allow_bad_certificate": {"type": "raw"},
    "allow_pinned": {"type": "raw"},
    "emergency": {"type": "bool", "default": False},
}


def run(task: Task) -> Report:
    declared = read_entry_files(task.params["files"] or (), Path(task.params["chdir"] or ".").absolute())
    settings = SyncSettings.parse(task.params, task.environ, declared.entries, declared.failures)
    with connect(task.params, task.environ, read_only=task.check_mode) as client:
        return sync(client, settings, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, masks=False)


if __name__ == "__main__":
    main()
