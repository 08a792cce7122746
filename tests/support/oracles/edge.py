"""Follows a visitor through Cloudflare: DNS, then Access, then a connector's rules."""

from fnmatch import fnmatch

SERVED, REFUSED, NOWHERE = "served", "refused", "nowhere"


def visit(cloudflare, zone, hostname, *, email=None, stale_rules=None):
    """A visitor with no `email` has not logged in. `stale_rules` are those of a connector that takes no new ones."""
    targets = {record["content"] for record in zone.named(hostname)}
    tunnels = [tunnel for tunnel in cloudflare.tunnels.live if f"{tunnel.id}.cfargotunnel.com" in targets]
    if not tunnels:
        return NOWHERE
    audience = None
    for app in cloudflare.access.rows["apps"].values():
        if app["domain"] == hostname:
            policies = [cloudflare.access.rows["policies"][link["id"]] for link in app["policies"]]
            decisions = {policy["decision"] for policy in policies if _admits(policy, email)}
            if "bypass" not in decisions and not (email and "allow" in decisions):
                return REFUSED
            audience = None if "bypass" in decisions else app["aud"]
    return _connectors_answer(stale_rules or (tunnels[0].config or {}).get("ingress", ()), hostname, audience)


def _admits(policy, email):
    domain = email and email.partition("@")[2]
    return any(rule in ({"everyone": {}}, {"email_domain": {"domain": domain}}) for rule in policy["include"])


def _connectors_answer(rules, hostname, audience):
    for rule in rules:
        if fnmatch(hostname, rule.get("hostname") or "*"):
            check = rule.get("originRequest", {}).get("access", {})
            if check.get("required") and audience not in check["audTag"]:
                return REFUSED
            return NOWHERE if rule["service"].startswith("http_status:") else SERVED
    return NOWHERE
