#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_info
short_description: Report the expiry and problems of the certificates below a folder
version_added: 0.1.0
description:
  - Reads every C(.crt), C(.pem), C(.conf) and C(.kubeconfig) below O(path), whoever made it, up to 10,000 files.
  - Each further user of a kubeconfig is listed as C(FILE#USER).
  - A problem is an expiry that is near or past, an unknown issuer, a life beyond the CA's, damage, or a key that does
    not match or that everyone may read.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes.read_only
requirements:
  - cryptography >= 38
  - PyYAML
options:
  path:
    description: The folder, or one certificate or kubeconfig.
    type: path
    default: /etc/kubernetes
  warn_days:
    description: An expiry is near within so many days, and within the last quarter of the certificate's life.
    type: int
    default: 30
  fail_on_problems:
    description: Fail the task if anything has a problem. Turn it off where you judge RV(problems) yourself.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Look at the certificates
  keelson.cluster.pki_info:
    path: /etc/kubernetes
    fail_on_problems: false
  register: found

- name: Leave the metrics for the node exporter
  ansible.builtin.copy:
    content: "{{ found.prometheus }}"
    dest: /var/lib/prometheus/node-exporter/keelson.prom
    mode: "0644"
"""

RETURN = r"""
certificates:
  description: Each certificate, those with problems first and then by expiry. The list is cut at 300 kB.
  returned: success
  type: list
  elements: dict
  sample:
    - file: pki/apiserver.crt
      kind: certificate
      subject: CN=kube-apiserver
      issuer: CN=kubernetes
      serial: 1f3a
      sans: [kubernetes]
      not_before: "2026-01-01T00:00:00+00:00"
      not_after: "2027-01-01T00:00:00+00:00"
      days_left: 7
      problems: [expires on 2027-01-01]
certificates_omitted:
  description: How many were left out of RV(certificates) and RV(prometheus).
  returned: success
  type: int
problems:
  description: How many certificates have a problem.
  returned: success
  type: int
pending_actions:
  description: The restarts that have yet to succeed on this host.
  returned: success
  type: list
  elements: str
rotations:
  description: On an authority, the stage of each rotation under way.
  returned: success
  type: dict
prometheus:
  description: The same in Prometheus's text format.
  returned: success
  type: str
"""

from datetime import datetime, timezone
from pathlib import Path

from ..module_utils.core.outcomes import Answer
from ..module_utils.core.results import within
from ..module_utils.module import Task, run_module
from ..module_utils.pki.host.info import prometheus, summary, survey

OPTIONS = {
    "path": {"type": "path", "default": "/etc/kubernetes"},
    "warn_days": {"type": "int", "default": 30},
    "fail_on_problems": {"type": "bool", "default": True},
}


def run(task: Task) -> Answer:
    root = Path(task.params["path"])
    found = survey(root, datetime.now(timezone.utc), task.params["warn_days"])
    rows = found["certificates"]
    shown = within(300_000, rows)
    values = {
        **found,
        "certificates": shown,
        "certificates_omitted": len(rows) - len(shown),
        "problems": sum(bool(row["problems"]) for row in rows),
        "prometheus": prometheus(root, found),
    }
    if not rows:
        trouble = f"{root} holds no certificate."
    elif values["problems"]:
        trouble = f"In {root}: {summary(rows)}."
    else:
        return Answer(values)
    return Answer(values, failure=trouble) if task.params["fail_on_problems"] else Answer(values)


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
