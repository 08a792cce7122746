"""Whatever the world does to a tunnel, no guarded name is open, and a green run serves what was declared."""

from tests.support.modules import run_module
from tests.support.oracles.edge import DOWN, NOWHERE, REFUSED, SERVED, visit
from tests.support.schedules import (
    CLOCK,
    CONTROLLER,
    LINKS,
    SETTING,
    UPGRADE,
    at_requests,
    clock,
    move_behind_link,
    schedules,
    skew,
    umask,
)
from tests.support.tunnels import SECRET, login, rules

NAMES = ("a.example.com", "b.example.com", "c.example.com")
STAFF = {"allow": [{"email_domain": "example.com"}]}
STALE = "connector that takes no new rules"
DEAD = "connector that dies"
VISITORS = (None, "stranger@example.org", "staff@example.com")
EXPECTED = {"absent": [NOWHERE] * 3, "open": [SERVED] * 3, "guarded": [REFUSED, REFUSED, SERVED]}
BAD_SETTINGS = [
    lambda ingress: [{"hostname": "*.example.com", "service": "http://web:80"}, *ingress],
    lambda ingress: [{**rule, "path": "^/admin"} for rule in ingress] + [{"service": "http://web:80"}],
    lambda ingress: [{**rule, "access": {"allow": [{"group": "misspelt"}]}} for rule in ingress],
    lambda ingress: [{**rule, "access": {"policies": ["anybody"]}} for rule in ingress],
    lambda ingress: [{**rule, "access": {"allow": []}} for rule in ingress],
    lambda ingress: [{**rule, "access": {}} if "access" in rule else rule for rule in ingress],
    lambda ingress: [*ingress, *rules("a.example.org")],
    lambda ingress: [{**rule, "access": {"policies": ["anybody with a PIN"]}} for rule in ingress],
    lambda ingress: [{**rule, "access": {"allow": [{"group": "all"}]}} for rule in ingress],
    lambda ingress: [],
]


def some_wishes(chance, choices=("absent", "open", "guarded", "guarded")):
    return {name: chance.choice([c for c in choices if name != NAMES[0] or c != "absent"]) for name in NAMES}


def ingress_of(wishes):
    fields = {"open": {}, "guarded": {"access": STAFF}}
    return [rule for name, wish in wishes.items() if wish in fields for rule in rules(name, **fields[wish])]


def meddle(cloudflare, zone, deed):
    """Does one thing that Terraform or a person in the dashboard might."""
    access = cloudflare.access.rows
    if deed == "delete the applications":
        access["apps"].clear()
    for policy in access["policies"].values() if deed in ("allow", "bypass") else ():
        policy.update(decision=deed, include=[{"everyone": {}}])
    for tunnel in [one for one in cloudflare.tunnels.live if one.config] if deed == "strip the checks" else ():
        tunnel.config = {"ingress": [{**rule, "originRequest": {}} for rule in tunnel.config["ingress"]]}
        tunnel.version += 1
    for record in zone.named(NAMES[0]) if deed == "repoint" else ():
        record.update(content="elsewhere.example.org")
    zone.paused |= deed == "pause the zone"
    for tunnel in cloudflare.tunnels.live if deed == DEAD else ():
        tunnel.connectors.clear()


def run_before(cloudflare, options, chance, old_release):
    """Brings the tunnel to some earlier state. With `old_release`, a run of that is killed on the way."""
    wishes = some_wishes(chance, ("absent", "open") if old_release else tuple(EXPECTED))
    options = {**options, "ingress": ingress_of(wishes)}
    if old_release:
        old_release.run_until_request(chance.randrange(3, 10), cloudflare, "cloudflare_tunnel", options)
    else:
        assert not run_module("cloudflare_tunnel", **options)["failed"]


def connect(cloudflare, *, is_stale):
    """Starts a connector, and returns its rules if it will keep them for ever."""
    stale = None
    for tunnel in cloudflare.tunnels.live:
        stale = tunnel.config["ingress"] if is_stale and tunnel.config else None
        tunnel.connect(follows=stale is None)
    return stale


@schedules([CONTROLLER, SETTING, STALE, DEAD, CLOCK, LINKS, UPGRADE], share=0.5)
def test_a_green_run_serves_what_was_declared(cloudflare, zone, tmp_path, faults, chance, old_release, record_property):
    credentials = tmp_path / "credentials.json"
    options = {**login(cloudflare), "name": "shop", "credentials_file": str(credentials), "tunnel_secret": SECRET}
    options.update(wait_timeout=0.1, allow_access_removal=True)
    cloudflare.access.add("policies", name="anybody", decision="allow", include=[{"everyone": {}}])
    anybody = {"include": [{"everyone": {}}], "require": [{"login_method": {"id": "pin"}}]}
    cloudflare.access.add("policies", name="anybody with a PIN", decision="allow", **anybody)
    cloudflare.access.add("groups", name="all", **anybody)
    run_before(cloudflare, options, chance, old_release)
    options["wait"] = None if cloudflare.tunnels.live else True  # No connector can start before its tunnel exists.
    after, stale = some_wishes(chance), connect(cloudflare, is_stale=STALE in faults)
    if LINKS in faults and credentials.exists():
        move_behind_link(credentials, tmp_path / "elsewhere")

    def answers(name, rules=None):
        return [visit(cloudflare, zone, name, email=email, stale_rules=rules) for email in VISITORS]

    closed = [name for name in NAMES if after[name] == "guarded" and answers(name)[0] != SERVED]
    if DEAD in faults:
        meddle(cloudflare, zone, DEAD)
    deed = chance.choice(
        ["delete the applications", "allow", "bypass", "strip the checks", "repoint", "pause the zone", DEAD]
    )
    other = at_requests({chance.randrange(12)} if CONTROLLER in faults else (), lambda: meddle(cloudflare, zone, deed))
    exposed = set()

    def intercept(request):
        other(request)
        exposed.update(name for name in closed if SERVED in (answers(name)[0], answers(name, stale)[0]))

    ingress = chance.choice(BAD_SETTINGS)(ingress_of(after)) if SETTING in faults else ingress_of(after)
    cloudflare.intercept = intercept
    with clock(skew(chance) if CLOCK in faults else 0), umask(chance.choice([0, 0o077]) if LINKS in faults else 0o022):
        result = run_module("cloudflare_tunnel", **options, ingress=ingress)
        if CONTROLLER in faults:  # What is done after a run's last look is for the next run to find.
            other = at_requests((), None)
            result = run_module("cloudflare_tunnel", **options, ingress=ingress)
    intercept(None)
    record_property("ended", "red" if result["failed"] else "green")

    assert "Unexpected" not in result.get("msg", "")
    assert not exposed, "a guarded name was open for a moment"
    if not result["failed"]:
        assert credentials.stat().st_mode & 0o077 == 0
        for name in NAMES:
            if after[name] == "guarded":
                assert SERVED not in answers(name)[:2] + answers(name, stale)[:2], f"{name} is open"
            if SETTING not in faults:
                assert answers(name) == answers(name, stale) == EXPECTED[after[name]], name
        assert result["warnings"] == []


def test_the_oracle_sees_a_name_that_has_lost_both_guards(cloudflare, zone):
    run_module("cloudflare_tunnel", **login(cloudflare), name="shop", ingress=rules(NAMES[0], access=STAFF))
    assert visit(cloudflare, zone, NAMES[0], email=VISITORS[2]) == DOWN
    cloudflare.tunnels.live[0].connect()
    seen = [visit(cloudflare, zone, NAMES[0])]
    for deed in ("bypass", "strip the checks"):
        meddle(cloudflare, zone, deed)
        seen.append(visit(cloudflare, zone, NAMES[0]))
    assert seen == [REFUSED, REFUSED, SERVED]
