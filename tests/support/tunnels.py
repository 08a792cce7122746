"""What the tunnel tests share."""

import base64
from functools import partial

from tests.support.modules import run_module

SECRET, NEXT_SECRET = (base64.b64encode(text * 2).decode() for text in (b"first-tunnel-secret", b"later-tunnel-secret"))
NOT_FOUND = {"service": "http_status:404"}


def login(cloudflare):
    return {"api_url": cloudflare.api_url, "api_token": cloudflare.token, "account_id": cloudflare.account}


def tunnel_task(cloudflare, **defaults):
    return partial(
        run_module,
        "cloudflare_tunnel",
        **{**login(cloudflare), "name": "shop", "ingress": rules("shop.example.com"), **defaults},
    )


def rules(*hostnames, service="http://web:80", **fields):
    return [{"hostname": hostname, "service": service, **fields} for hostname in hostnames]


def target(tunnel):
    return f"{tunnel.id}.cfargotunnel.com"


def records(zone):
    return sorted((record["name"], record["type"], record["content"]) for record in zone.records.values())


def names(zone):
    return [name for name, _type, _content in records(zone)]


def changes(result):
    return [(row["kind"], row["action"]) for row in result["outcomes"] if row["action"] != "unchanged"]


def assert_refused(run, servers, expected, **options):
    """In a dry run and a real one alike, before any write."""
    for server in servers:
        server.seen.clear()
    for check in (True, False):
        result = run(check=check, **options)
        assert expected in result.get("msg", "it passed"), result.get("msg")
        assert not result["changed"]
    assert [request.path for server in servers for request in server.writes] == []
