#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cloudflare_tunnel_info
short_description: Describe Cloudflare tunnels
version_added: 0.1.0
description:
  - Lists an account's tunnels, or gives one with its rules and connections. It never reads a tunnel's secret.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes.read_only
  - keelson.cluster.cloudflare
options:
  name:
    description: The name or id of one tunnel. By default all are listed, without rules and connections.
    type: str
"""

EXAMPLES = r"""
- name: Look at one tunnel
  keelson.cluster.cloudflare_tunnel_info:
    api_token: "{{ cloudflare_token }}"
    account_id: "{{ cloudflare_account }}"
    name: shop
  register: shop
"""

RETURN = r"""
tunnels:
  description: The tunnels, by name. Empty if none matches.
  returned: success
  type: list
  elements: dict
  contains:
    id:
      description: Its UUID.
      type: str
    name:
      description: Its name.
      type: str
    status:
      description: One of C(inactive), C(healthy), C(degraded) and C(down).
      type: str
    config_src:
      description: Where its rules live, C(local) or C(cloudflare).
      type: str
    created_at:
      description: When it was made.
      type: str
    cname:
      description: The target of its records.
      type: str
    ingress:
      description: Its rules, as M(keelson.cluster.cloudflare_tunnel) takes them. Null for a local tunnel.
      returned: with O(name)
      type: list
      elements: dict
    connections:
      description:
        - Its serving connections, each with C(connector_id), C(edge), C(origin_ip), C(version), C(architecture) and
          C(started_at).
      returned: with O(name)
      type: list
      elements: dict
"""

from contextlib import closing

from ..module_utils.cloudflare.client import CloudflareClient
from ..module_utils.cloudflare.options import CLOUDFLARE_OPTIONS, AccountLogin, Api
from ..module_utils.cloudflare.tunnels import Tunnels
from ..module_utils.core.outcomes import Answer
from ..module_utils.module import Task, run_module
from ..module_utils.tunnel.info import describe_tunnels

OPTIONS = {**CLOUDFLARE_OPTIONS, "name": {"type": "str"}}


def run(task: Task) -> Answer:
    api, login = Api.of_task(task.params), AccountLogin.of_task(task.params, task.environ)
    with closing(CloudflareClient(api, login, read_only=True)) as client:
        return describe_tunnels(Tunnels(client), task.params["name"])


def main() -> None:
    run_module(run, OPTIONS)


if __name__ == "__main__":
    main()
