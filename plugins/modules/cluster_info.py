#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: Tell which cluster a connection reaches
version_added: 0.1.0
description: Returns the UID of the namespace C(kube-system), which lasts as long as the cluster.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes.read_only
  - keelson.cluster.kubernetes
options:
  uid:
    description: Fail unless the cluster has this UID.
    type: str
"""

EXAMPLES = r"""
- name: Find the UID of the current context's cluster
  keelson.cluster.cluster_info:
  register: cluster
"""

RETURN = r"""
uid:
  description: The UID.
  returned: if the cluster answered
  type: str
"""

from ..module_utils.core.outcomes import Answer
from ..module_utils.core.text import quoted
from ..module_utils.kube.client import connect
from ..module_utils.kube.identity import cluster_uid
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module

OPTIONS = {**KUBERNETES_OPTIONS, "uid": {"type": "str"}}


def run(task: Task) -> Answer:
    with connect(task.params, task.environ, read_only=True) as client:
        found, pinned = cluster_uid(client), task.params["uid"]
    is_another = pinned is not None and pinned.strip().lower() != found
    wrong = f"The connection reaches the cluster {found}, not the pinned {quoted(pinned)}. Correct one of them."
    return Answer({"uid": found}, client.warnings, wrong if is_another else None)


def main() -> None:
    run_module(run, OPTIONS)


if __name__ == "__main__":
    main()
