"""Plans a tunnel's DNS records. It does no I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...cloudflare.dns import Record, Zone
from ...core.errors import KeelsonError
from ...core.notices import Code, Notice
from ...core.outcomes import Action, Diff, Outcome, Ref
from ...core.text import listed
from ..spec.desired import Spec
from ..spec.flaws import UNSERVED, Flaw
from ..spec.ownership import COMMENT_PREFIX, GUARDED, TARGET_SUFFIX, is_intact
from .zones import DnsView

_ADDRESSES = ("A", "AAAA", "CNAME")  # A CNAME cannot stand beside these, as it can beside MX and TXT.


@dataclass(frozen=True)
class RecordStep:
    zone: Zone
    outcome: Outcome
    operations: tuple[tuple[str, dict[str, Any]], ...] = ()
    moves_traffic: bool = False  # The name is served elsewhere today.


def plan_records(spec: Spec, dns: DnsView, tunnel_id: str, *, from_operator: bool, is_local: bool) -> list[RecordStep]:
    by_name: dict[tuple[Zone, str], list[Record]] = defaultdict(list)
    for record in dns.records:
        by_name[record.zone, record.name].append(record)
    steps = []
    for hostname, zone in dns.zone_of.items():
        try:
            says_guarded = hostname in spec.audiences or (is_local and spec.is_guarded(hostname))
            comment = spec.owner.comment(tunnel_id, says_guarded=says_guarded)
            steps.append(_route(spec, zone, hostname, by_name, tunnel_id, comment, from_operator=from_operator))
        except KeelsonError as error:
            steps.append(RecordStep(zone, Outcome.failure(_ref(zone, hostname), error)))
    for record in dns.records:
        is_declared = dns.zone_of.get(record.name) == record.zone or record.name in spec.without_dns
        if record.type == "CNAME" and not is_declared:
            steps += _unwanted(spec, record, tunnel_id)
    return steps


def other_peoples_routes(spec: Spec, dns: DnsView, tunnel_id: str) -> list[Record]:
    return [r for r in dns.records if r.content == tunnel_id + TARGET_SUFFIX and not spec.owner.made(r.comment)]


def flaws_of_zones(dns: DnsView) -> Iterator[Flaw]:
    for hostname, zone in dns.zone_of.items():
        if not zone.is_active:
            cause = f"The zone {zone.name} is not active yet, so its names do not resolve. Switch its name servers"
            yield Flaw(hostname, UNSERVED, cause)
        elif zone.is_paused:
            yield Flaw(hostname, UNSERVED, f"The zone {zone.name} is paused, so it reaches no tunnel. Resume it")


def notices_about_zones(dns: DnsView, steps: Sequence[RecordStep]) -> Iterator[Notice]:
    if dns.closed_zones:
        yield Code.TUNNEL_ZONE_NOT_SEARCHED.notice(
            f"The token may not read the DNS of {listed(dns.closed_zones)}, "
            "so no old record was looked for there. Narrow the search with `zones`."
        )
    for step in (step for step in steps if step.outcome.action is Action.CREATED):
        hostname, zone = step.outcome.ref.name, step.zone
        if not zone.is_full:
            yield Code.TUNNEL_PARTIAL_ZONE.notice(
                f"The zone {zone.name} is partial, so {hostname} also needs a CNAME at its own name servers."
            )
        elif hostname.count(".") > zone.name.count(".") + 1:
            yield Code.TUNNEL_CERTIFICATE_NEEDED.notice(
                f"Cloudflare's free certificate does not cover {hostname}, which is two levels below its zone."
            )


def _route(
    spec: Spec,
    zone: Zone,
    hostname: str,
    by_name: Mapping[tuple[Zone, str], list[Record]],
    tunnel_id: str,
    comment: str,
    *,
    from_operator: bool,
) -> RecordStep:
    ref, target = _ref(zone, hostname), tunnel_id + TARGET_SUFFIX
    if hostname in spec.audiences and not zone.is_active:
        raise KeelsonError(f"Access takes no name of the zone {zone.name} until that is active. Run again then.")
    lineage = _lineage(hostname, zone)
    _check_not_delegated(lineage, zone, by_name)
    fields = {"type": "CNAME", "name": hostname, "content": target, "proxied": True, "ttl": 1, "comment": comment}
    existing = [record for record in by_name.get((zone, hostname), ()) if record.type in _ADDRESSES]
    if not existing:
        wildcards = [record for name in lineage[1:] for record in by_name.get((zone, f"*.{name}"), ())]
        is_served = any(record.type in _ADDRESSES and record.content != target for record in wildcards)
        outcome = Outcome(ref, Action.CREATED, ("missing",), Diff((), (f"CNAME {target}, proxied",)))
        return RecordStep(zone, outcome, (("posts", fields),), is_served)
    return _replacement(spec, existing, fields, from_operator=from_operator)


def _replacement(spec: Spec, existing: Sequence[Record], fields: dict[str, Any], *, from_operator: bool) -> RecordStep:
    first, target = existing[0], fields["content"]
    zone, ref = first.zone, _ref(first.zone, first.name)
    reason = _why_change(spec, existing, fields, from_operator=from_operator)
    if reason is None:
        theirs = ("someone else's record, which routes to this tunnel already",)
        return RecordStep(zone, Outcome(ref, Action.UNCHANGED, () if spec.owner.made(first.comment) else theirs))
    operations: list[tuple[str, dict[str, Any]]]
    if first.type == "CNAME":
        operations = [("patches", {"id": first.id, **fields})]
    else:  # A record's type cannot be changed.
        operations = [*(("deletes", {"id": record.id}) for record in existing), ("posts", fields)]
    outcome = Outcome(ref, Action.UPDATED, (reason,), Diff(tuple(map(_line, existing)), (f"CNAME {target}, proxied",)))
    return RecordStep(zone, outcome, tuple(operations), moves_traffic=first.content != target)


def _check_not_delegated(lineage: Sequence[str], zone: Zone, by_name: Mapping[tuple[Zone, str], list[Record]]) -> None:
    for name in lineage[:-1]:
        if any(record.type == "NS" for record in by_name.get((zone, name), ())):
            raise KeelsonError(f"{name} is delegated to other name servers, so a record here would never be used.")


def _why_change_ours(spec: Spec, record: Record, fields: Mapping[str, Any], *, routes_here: bool) -> str | None:
    if not routes_here:
        return "it is not proxied" if record.content == fields["content"] else "it points elsewhere"
    has_our_mark = record.comment.startswith(spec.owner.mark) and is_intact(record)
    is_current = has_our_mark and (GUARDED in fields["comment"]) == (GUARDED in record.comment)
    return None if is_current else "our comment is out of date"


def _why_change(
    spec: Spec, existing: Sequence[Record], fields: Mapping[str, Any], *, from_operator: bool
) -> str | None:
    first, target = existing[0], fields["content"]
    routes_here = first.type == "CNAME" and first.content == target and first.proxied
    if any(record.read_only for record in existing):
        raise KeelsonError("A Worker or another Cloudflare product holds this name. Release it there.")
    if spec.owner.made(first.comment):
        return _why_change_ours(spec, first, fields, routes_here=routes_here)
    if routes_here and from_operator and not first.comment:
        return "taken over from the operator"
    if spec.policy.take_over.covers(first.name):
        return "taken over"
    if first.comment.startswith(COMMENT_PREFIX):
        raise KeelsonError(
            "It belongs to another tunnel, namespace or cluster. "
            "Add it to `take_over` to move it here, or set `former_name` if that tunnel is being renamed."
        )
    if routes_here:
        return None
    raise KeelsonError(
        f"It is someone else's: {listed(map(_line, existing), 3)}. Add it to `take_over` to replace that."
    )


def _unwanted(spec: Spec, record: Record, tunnel_id: str) -> Iterator[RecordStep]:
    ref, routes_here = _ref(record.zone, record.name), record.content == tunnel_id + TARGET_SUFFIX
    is_ours = spec.owner.made(record.comment)
    if is_ours and not (routes_here or is_intact(record)):
        yield RecordStep(
            record.zone, Outcome(ref, Action.UNCHANGED, ("left alone, since someone pointed it elsewhere",))
        )
    elif is_ours or (routes_here and not spec.present and spec.policy.take_over.covers(record.name)):
        outcome = Outcome(ref, Action.DELETED, ("no longer wanted",), Diff((_line(record),), ()))
        yield RecordStep(record.zone, outcome, (("deletes", {"id": record.id}),))


def _lineage(hostname: str, zone: Zone) -> list[str]:
    """Returns the name and each parent, down to the zone's apex."""
    labels = hostname.split(".")
    return [".".join(labels[start:]) for start in range(len(labels) - zone.name.count("."))]


def _ref(zone: Zone, hostname: str) -> Ref:
    return Ref("DNSRecord", zone.name, hostname)


def _line(record: Record) -> str:
    return f"{record.type} {record.content}" + (", proxied" if record.proxied else "")
