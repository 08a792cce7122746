"""Follows a visitor through Cloudflare: DNS, then Access, then a connector's rules."""

from fnmatch import fnmatch

SERVED, REFUSED, NOWHERE, DOWN = "served", "refused", "nowhere", "down"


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
            decisions = {policy["decision"] for policy in policies if _admits(cloudflare, policy, email)}
            if "bypass" not in decisions and not (email and "allow" in decisions):
                return REFUSED
            audience = None if "bypass" in decisions else app["aud"]
    if zone.paused or not tunnels[0].connectors:
        return DOWN
    return _connectors_answer(stale_rules or (tunnels[0].config or {}).get("ingress", ()), hostname, audience)


def _admits(cloudflare, policy, email):
    """Anybody with an address can log in with a one-time PIN."""

    def meets(rule):
        if "group" in rule:
            return _admits(cloudflare, cloudflare.access.rows["groups"][rule["group"]["id"]], email)
        if "login_method" in rule:
            return bool(email)
        return rule in ({"everyone": {}}, {"email_domain": {"domain": email and email.partition("@")[2]}})

    return any(map(meets, policy["include"])) and all(map(meets, policy.get("require", ())))


def _connectors_answer(rules, hostname, audience):
    for rule in rules:
        if fnmatch(hostname, rule.get("hostname") or "*"):
            check = rule.get("originRequest", {}).get("access", {})
            if check.get("required") and audience not in check["audTag"]:
                return REFUSED
            return NOWHERE if rule["service"].startswith("http_status:") else SERVED
    return NOWHERE
