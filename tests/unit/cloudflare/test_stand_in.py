"""The SDK's typed calls, validating strictly, accept the stand-in's paths and answers."""

import base64
import json

import pytest
from cloudflare import APIStatusError, Cloudflare

from tests.support.tunnels import NOT_FOUND, SECRET


@pytest.fixture
def sdk(cloudflare):
    with Cloudflare(
        api_token=cloudflare.token, base_url=cloudflare.api_url, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client


def refusal(call):
    with pytest.raises(APIStatusError) as raised:
        call()
    return raised.value.status_code, raised.value.body["errors"][0]["code"]


def test_tunnels(sdk, cloudflare):
    tunnels, account = sdk.zero_trust.tunnels.cloudflared, {"account_id": cloudflare.account}
    made = tunnels.create(name="a", tunnel_secret=SECRET, **account)
    assert refusal(lambda: tunnels.create(name="a", **account)) == (409, 1013)
    assert json.loads(base64.b64decode(tunnels.token.get(made.id, **account)))["s"] == SECRET
    assert tunnels.edit(made.id, name="b", **account).name == "b"
    assert tunnels.configurations.get(made.id, **account).config is None
    assert refusal(lambda: tunnels.configurations.update(made.id, config={"ingress": []}, **account)) == (400, 1056)
    assert (
        tunnels.configurations.update(made.id, config={"ingress": [{"hostname": "", **NOT_FOUND}]}, **account).version
        == 1
    )
    assert tunnels.get(made.id, **account).config_src == "cloudflare"

    cloudflare.tunnels.all[made.id].connect()
    assert [len(connector.conns) for connector in tunnels.connections.get(made.id, **account)] == [4]
    assert refusal(lambda: tunnels.delete(made.id, **account)) == (400, 1022)
    cloudflare.tunnels.all[made.id].secret = "another"
    tunnels.connections.delete(made.id, **account)
    assert tunnels.delete(made.id, **account).deleted_at

    for name in "xyz":
        tunnels.create(name=name, **account)
    assert [tunnel.name for tunnel in tunnels.list(is_deleted=False, per_page=2, **account)] == ["x", "y", "z"]


def test_zones_and_records(sdk, cloudflare, zone):
    assert [found.id for found in sdk.zones.list(account={"id": cloudflare.account})] == [zone.id]
    cname = {"type": "CNAME", "name": "WWW.example.com.", "content": "T.cfargotunnel.com.", "ttl": 300, "proxied": True}
    (made,) = sdk.dns.records.batch(zone_id=zone.id, posts=[cname]).posts
    assert (made.name, made.content, made.ttl) == ("www.example.com", "t.cfargotunnel.com", 1)

    two = [{**cname, "name": "new"}, cname]
    assert refusal(lambda: sdk.dns.records.batch(zone_id=zone.id, posts=two)) == (400, 81053)
    assert refusal(lambda: sdk.dns.records.batch(zone_id=zone.id, posts=[{**two[0], "comment": "x" * 101}])) == (
        400,
        9313,
    )
    zone.add("TXT", "@", "text")
    found = sdk.dns.records.list(zone_id=zone.id, content={"endswith": ".CFARGOTUNNEL.com"}, type="NS", match="any")
    assert [record.id for record in found] == [made.id]


def test_access_and_private_routes(sdk, cloudflare):
    access, account = sdk.zero_trust.access, {"account_id": cloudflare.account}
    assert sdk.zero_trust.organizations.list(**account).auth_domain == "example.cloudflareaccess.com"
    policy = access.policies.create(
        name="a", decision="allow", include=[{"email_domain": {"domain": "a.b"}}], **account
    )
    fields = {
        "type": "self_hosted",
        "domain": "a.example.com",
        "policies": [{"id": policy.id, "precedence": 1}],
        **account,
    }
    app = access.applications.create(**fields)
    assert refusal(lambda: access.applications.create(**fields)) == (409, 11010)
    assert access.applications.update(app.id, name="b", **fields).aud == app.aud
    assert [found.policies[0].name for found in access.applications.list(**account)] == ["a"]
    assert [found.app_count for found in access.policies.list(**account)] == [1]
    assert refusal(lambda: access.policies.delete(policy.id, **account)) == (409, 12132)
    assert (access.applications.delete(app.id, **account).id, access.policies.delete(policy.id, **account).id) == (
        app.id,
        policy.id,
    )
    for collection in ("groups", "service_tokens"):
        cloudflare.access.add(collection, name="a")
        assert [found.name for found in getattr(access, collection).list(**account)] == ["a"]
    cloudflare.private_routes.append({"id": "a", "network": "10.0.0.0/8", "tunnel_id": "b"})
    assert [route.network for route in sdk.zero_trust.networks.routes.list(**account)] == ["10.0.0.0/8"]
