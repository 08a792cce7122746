"""Defines the CloudflareTunnel resource."""

from __future__ import annotations

from ...kube.resources import Resource
from ...kube.schemas import open_object, text, versions

TUNNELS = Resource("cloudflare-tunnel-operator.beezlabs.app", "v1alpha1", "cloudflaretunnels", "CloudflareTunnel")

_WORDS = {"type": "array", "items": {"type": "string"}}
_SERVICE = open_object(
    name=text("The Service's name."),
    namespace=text("Its namespace. Defaults to this resource's."),
    protocol={"type": "string", "enum": ["http", "https"]},
    port={"type": "integer", "minimum": 1, "maximum": 65535},
)
_SPEC = open_object(
    domain=text("The public hostname."),
    zone=text("The Cloudflare zone that holds it."),
    replicas={"type": "integer", "minimum": 0},
    tokenSecretName=text("A Secret in this namespace with the keys token and accountID, and optionally tunnelSecret."),
    service={**_SERVICE, "required": ["name", "port"]},
    container=open_object(
        image=text("The connector's image."), imagePullPolicy=text("Its pull policy."), command=_WORDS, args=_WORDS
    ),
)
_CONNECTIONS = {"type": "array", "items": open_object(connectorID=text("The connector that holds it."))}

TUNNEL_VERSIONS = versions(
    TUNNELS,
    "Publishes a Service under a hostname, through a Cloudflare tunnel.",
    spec={**_SPEC, "required": ["domain", "tokenSecretName", "service"]},
    status=open_object(tunnelID=text("The tunnel at Cloudflare."), connections=_CONNECTIONS),
    columns={"Domain": ".spec.domain", "Tunnel": ".status.tunnelID"},
)
