#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cloudflare_tunnel
short_description: Publish Services under public hostnames, through a Cloudflare tunnel
version_added: 0.1.0
description:
  - Reconciles a tunnel, its ingress rules, a proxied CNAME for each hostname, and optionally its Access applications
    and its connector in Kubernetes. Everything is checked before the first write.
  - With O(resources=true) it reconciles every CloudflareTunnel resource instead, each with its own credentials.
  - Kubernetes is contacted only for O(connector), O(hostnames_from), O(resources), or a rule that names a Service.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.cloudflare
  - keelson.cluster.kubernetes
options:
  name: &name
    description: The tunnel's name. An existing tunnel of this name is used. Give it, O(tunnels) or O(resources).
    type: str
  former_name: &former_name
    description: The O(name) that the tunnel had until now. It is renamed in place, and keeps its id and its secret.
    type: str
  state: &state
    description:
      - V(absent) removes our records, the tunnel, and the O(connector) and O(credentials_file) if they are given.
    type: str
    choices: [present, absent]
    default: present
  ingress: &ingress
    description:
      - The rules, of which the first match wins. Required for O(state=present), unless O(hostnames_from) is given.
      - Unless the last has no hostname and no path, one is added that answers 404.
    type: list
    elements: dict
    suboptions:
      hostname:
        description: The public name. It may start with C(*.). By default, any name.
        type: str
      path:
        description: A Go regular expression. It is not anchored, so C(/api) also matches C(/x/api).
        type: str
      service:
        description:
          - What cloudflared takes, such as C(http://web:80) or C(http_status:404).
          - Or a Kubernetes Service, as a mapping of C(name), C(port) (a number or a name), C(namespace) (by default
            the connector's) and C(protocol) (by default C(http)).
        type: raw
        required: true
      origin_request:
        description:
          - cloudflared's C(originRequest), in its own spelling or in snake case.
          - Durations are whole seconds, or like C(1m30s).
          - "With O(connector), C(ca_pool) takes a mapping of C(secret) or C(config_map), and C(key) (C(ca.crt))."
        type: dict
      access:
        description:
          - Who may reach the hostname. We then keep its Access application, and have the connector check for it.
          - C(allow) lists mappings of one key each, which is C(email), C(email_domain), C(group), C(service_token) or
            C(everyone). C(policies) lists the names of reusable policies that exist.
        type: dict
      dns:
        description: Whether to keep the hostname's record. With V(false), any record is left as it is.
        type: bool
        default: true
  hostnames_from: &hostnames_from
    description: Publish the hostnames of Ingress or HTTPRoute objects, and send them to their controller or Gateway.
    type: list
    elements: dict
    suboptions:
      kind:
        description: The kind of the objects.
        type: str
        choices: [Ingress, HTTPRoute]
        default: Ingress
      domains:
        description: The domains in which the objects may claim names. Each allows itself and all below it.
        type: list
        elements: str
        required: true
      label_selector:
        description: Only the objects that match. Give this, C(ingress_class) or C(gateway).
        type: str
      ingress_class:
        description: Only the Ingresses of this class.
        type: str
      gateway:
        description: Only the routes that this Gateway has accepted, as C(namespace/name).
        type: str
      namespace:
        description: By default, all namespaces.
        type: str
      service:
        description: The controller or the Gateway, as in O(ingress[].service).
        type: raw
        required: true
      origin_request:
        description: As O(ingress[].origin_request).
        type: dict
      access:
        description: As O(ingress[].access), for each of the hostnames.
        type: dict
      dns:
        description: As O(ingress[].dns).
        type: bool
        default: true
  max_removals:
    description:
      - How many hostnames one run may remove from a tunnel. With more, it changes nothing and fails.
      - By default half of them, but at least 2 and at most 5.
    type: int
  allow_removal:
    description:
      - Remove these whatever O(max_removals) and O(max_teardowns) say, and although O(hostnames_from) lists nothing.
      - V(true), or a list of hostnames and of resources as C(namespace/name).
    type: raw
  dns: &dns
    description: Whether to keep DNS records. With V(false), no zone or record is read or written.
    type: bool
    default: true
  config_src: &config_src
    description:
      - Whether the rules live at Cloudflare or in the connector's file.
      - By default an existing tunnel keeps its mode, and a new one is V(cloudflare).
      - A local tunnel can become V(cloudflare), but never the other way.
    type: str
    choices: [local, cloudflare]
  tunnel_secret: &tunnel_secret
    description:
      - The tunnel's secret, as 32 or more bytes in base64. Change it to rotate.
      - By default a new tunnel gets a random one, and an existing tunnel keeps its own.
    type: str
  drop_connections:
    description: After a rotation, drop every connection, so that only holders of the new secret come back.
    type: bool
    default: false
  connector: &connector
    description: Run cloudflared in Kubernetes.
    type: dict
    suboptions:
      namespace:
        description: Where to run it.
        type: str
        required: true
      name:
        description: The name of its objects. By default O(name) and C(-cf-tunnel).
        type: str
      replicas:
        description: By default it starts with two, and the count is then left to others.
        type: int
      image:
        description: By default C(cloudflare/cloudflared:2026.11.2).
        type: str
      protocol:
        description: How it reaches Cloudflare. Use V(http2) where UDP is blocked. By default it keeps what it has.
        type: str
        choices: [auto, quic, http2]
      resources:
        description: Its C(requests) and C(limits). By default 50m of CPU and 64Mi, and a limit of 256Mi.
        type: dict
  credentials_file: &credentials_file
    description: Write the credentials to this file, with mode 0600, for a cloudflared on the host.
    type: path
  tunnels:
    description:
      - Several tunnels. The options that an entry does not have hold for all of them.
      - A hostname moves from one of them to another with no O(take_over).
    type: list
    elements: dict
    suboptions:
      name: *name
      former_name: *former_name
      state: *state
      ingress: *ingress
      hostnames_from: *hostnames_from
      dns: *dns
      config_src: *config_src
      tunnel_secret: *tunnel_secret
      connector: *connector
      credentials_file: *credentials_file
  zones:
    description: Look for our old records only in these zones and the hostnames' own. By default, in every zone.
    type: list
    elements: str
  wait:
    description:
      - Whether to wait until the connector has rolled out and Cloudflare reports a connection.
      - By default a run waits if it has started or changed the pods of O(connector), and otherwise fails at once if
        they do not serve. V(true) waits in every run, also for a connector that runs elsewhere.
      - With V(false), a connector that is not up yet is no failure. One that has served and no longer does still is.
    type: bool
  wait_timeout:
    description: Seconds for a tunnel's waits, which are O(wait), those for its connectors, and those on removal.
    type: float
    default: 300
  take_over:
    description:
      - Replace what is not ours. V(true), or a list of hostnames, connectors as C(namespace/name) and file paths,
        with C(*) as a wildcard.
    type: raw
  allow_stranding:
    description: Stop serving a name that someone else's CNAME routes to the tunnel. V(true), or a list of hostnames.
    type: raw
  allow_access_removal:
    description: Serve a name without the C(access) check that it has today. V(true), or a list of hostnames.
    type: raw
  allow_everyone:
    description:
      - Publish a name whose Access policy or check could admit anybody. V(true), or a list of hostnames.
    type: raw
  allow_unserved:
    description:
      - Pass although visitors cannot reach a name, as when its zone is pending or its tunnel is down.
      - V(true), or a list of hostnames, of tunnels' names and of resources as C(namespace/name).
    type: raw
  cluster_id:
    description:
      - What tells this cluster from others, in tunnel names and ownership marks. By default the UID of the namespace
        C(kube-system).
      - Set it from the start if a rebuilt cluster is to keep its tunnels.
    type: str
  resources:
    description: Reconcile the CloudflareTunnel resources. O(api_token) and O(account_id) are then not used.
    type: bool
    default: false
  namespace:
    description: Reconcile only the resources in this namespace.
    type: str
  label_selector:
    description: Reconcile only the resources that match.
    type: str
  allow_container_overrides:
    description: Honour C(spec.container). V(true), or a list of resources as C(namespace/name).
    type: raw
  replace_catch_all:
    description:
      - Replace the one rule of cloudflare-tunnel-operator, which serves any hostname, by one for C(spec.domain).
      - V(true), or a list of resources as C(namespace/name).
    type: raw
  finalizer:
    description:
      - V(true) puts a finalizer on each resource, and tears down those that were deleted.
      - V(false) takes the finalizer off and tears nothing down. By default, finalizers are left as they are.
    type: bool
  max_teardowns:
    description: How many deleted resources one run tears down. The others fail, and are left for a later run.
    type: int
    default: 3
"""

EXAMPLES = r"""
- name: Publish a Service, with a connector beside it
  keelson.cluster.cloudflare_tunnel:
    api_token: "{{ cloudflare_token }}"
    account_id: "{{ cloudflare_account }}"
    name: shop
    connector:
      namespace: shop
    ingress:
      - hostname: shop.example.com
        service: {name: web, port: 80}

- name: Remove all of that again
  keelson.cluster.cloudflare_tunnel:
    api_token: "{{ cloudflare_token }}"
    account_id: "{{ cloudflare_account }}"
    name: shop
    connector:
      namespace: shop
    state: absent

- name: Set up a tunnel for a cloudflared on this host
  keelson.cluster.cloudflare_tunnel:
    api_token: "{{ cloudflare_token }}"
    account_id: "{{ cloudflare_account }}"
    name: office
    credentials_file: /etc/cloudflared/office.json
    ingress:
      - hostname: wiki.example.com
        service: https://localhost:8443
        origin_request: {no_tls_verify: true, connect_timeout: 10s}

- name: Reconcile every CloudflareTunnel resource
  keelson.cluster.cloudflare_tunnel:
    resources: true
    finalizer: true
"""

RETURN = r"""
tunnel:
  description: The tunnel.
  returned: with O(name) and O(state=present), unless it could not be planned
  type: dict
  contains:
    id:
      description: Its UUID. Null in a dry run that would create it.
      type: str
    name:
      description: The value of O(name).
      type: str
    config_src:
      description: Where its rules live.
      type: str
    status:
      description: Its health, such as V(healthy) or V(down). Null with RV(tunnel.id).
      type: str
    cname:
      description: The target of its records. Null with RV(tunnel.id).
      type: str
tunnels:
  description:
    - With O(tunnels), what RV(tunnel) and RV(config) hold, for each of them.
    - With O(resources), each resource's C(namespace/name) in C(name), and its tunnel's C(id) and C(status).
  returned: with O(tunnels) or O(resources)
  type: list
  elements: dict
config:
  description: The content of cloudflared's C(config.yaml), for you to put in place.
  returned: for a local tunnel with no O(connector)
  type: dict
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
"""

from typing import Any

from ..module_utils.cloudflare.options import CLOUDFLARE_OPTIONS
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Report
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module
from ..module_utils.tunnel.crd.reconcile_all import reconcile_resources
from ..module_utils.tunnel.spec.desired import CONSENTS
from ..module_utils.tunnel.task import reconcile_task

TARGET = {
    "service": {"type": "raw", "required": True},
    "origin_request": {"type": "dict"},
    "access": {"type": "dict"},
    "dns": {"type": "bool", "default": True},
}
RULE = {"hostname": {"type": "str"}, "path": {"type": "str"}, **TARGET}
SOURCE = {
    "kind": {"type": "str", "choices": ["Ingress", "HTTPRoute"], "default": "Ingress"},
    "domains": {"type": "list", "elements": "str", "required": True},
    **{name: {"type": "str"} for name in ("label_selector", "ingress_class", "gateway", "namespace")},
    **TARGET,
}
CONNECTOR = {
    "namespace": {"type": "str", "required": True},
    "name": {"type": "str"},
    "replicas": {"type": "int"},
    "image": {"type": "str"},
    "protocol": {"type": "str", "choices": ["auto", "quic", "http2"]},
    "resources": {"type": "dict"},
}
OF_ONE_TUNNEL = {
    "name": {"type": "str"},
    "ingress": {"type": "list", "elements": "dict", "options": RULE},
    "hostnames_from": {"type": "list", "elements": "dict", "options": SOURCE},
    "config_src": {"type": "str", "choices": ["local", "cloudflare"]},
    "tunnel_secret": {"type": "str", "no_log": True},
    "connector": {"type": "dict", "options": CONNECTOR},
    "credentials_file": {"type": "path"},
}
TUNNEL = {
    **OF_ONE_TUNNEL,
    "former_name": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "dns": {"type": "bool", "default": True},
}
ONE_PLACE = [("connector", "credentials_file")]
OPTIONS = {
    **CLOUDFLARE_OPTIONS,
    **KUBERNETES_OPTIONS,
    **TUNNEL,
    "tunnels": {"type": "list", "elements": "dict", "options": TUNNEL, "mutually_exclusive": ONE_PLACE},
    "max_removals": {"type": "int"},
    **{name: {"type": "raw"} for name in CONSENTS},
    "drop_connections": {"type": "bool", "default": False},
    "zones": {"type": "list", "elements": "str"},
    "wait": {"type": "bool"},
    "wait_timeout": {"type": "float", "default": 300},
    "cluster_id": {"type": "str"},
    "resources": {"type": "bool", "default": False},
    "namespace": {"type": "str"},
    "label_selector": {"type": "str"},
    "allow_container_overrides": {"type": "raw"},
    "replace_catch_all": {"type": "raw"},
    "finalizer": {"type": "bool"},
    "max_teardowns": {"type": "int", "default": 3},
}
CONSTRAINTS: dict[str, Any] = {"mutually_exclusive": ONE_PLACE}


def run(task: Task) -> Report:
    if not task.params["resources"]:
        return reconcile_task(task.params, task.environ, check_mode=task.check_mode)
    if task.params["state"] == "absent" or any(task.params[name] is not None for name in (*OF_ONE_TUNNEL, "tunnels")):
        raise KeelsonError(f"`resources` cannot be combined with `state: absent` or with {', '.join(OF_ONE_TUNNEL)}.")
    return reconcile_resources(task.params, task.environ, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, **CONSTRAINTS)


if __name__ == "__main__":
    main()
