"""Lists the warnings of tunnels."""

from __future__ import annotations

from ..core.notices import NoticeCode


class TunnelCode(NoticeCode):
    TUNNEL_RESTART_DUE = (
        "The secret of a tunnel whose connector you run was rotated. Open connections go on, and cloudflared needs "
        "the new secret when it next connects. A run fails once the tunnel is down."
    )
    TUNNEL_CONFIG_IS_YOURS = (
        "A local tunnel with no `connector` has Access checks in the returned `config`. The task's work ends there, "
        "and putting that file in place is yours."
    )
    TUNNEL_NEEDS_NEWER_CONNECTOR = (
        "A rule checks one path, and no connector runs yet, so nothing is exposed. The one that you start must be "
        "2026.11.0 or later, or the next run fails."
    )
    TUNNEL_CERTIFICATE_NEEDED = (
        "A new hostname is two levels below its zone, where Cloudflare's free certificate ends. The record is right, "
        "and the token cannot see whether you have another certificate."
    )
    TUNNEL_PARTIAL_ZONE = (
        "A new hostname is in a zone whose name servers are not Cloudflare's. Our record is right, and the one at "
        "those servers is yours to make."
    )
    TUNNEL_ZONE_NOT_SEARCHED = (
        "The token may not read the DNS of some zones, which hold none of the tunnel's names. A run that would leave "
        "a record behind in one fails."
    )
    TUNNEL_NAME_NOT_TAKEN = (
        "An Ingress or a route names a host that `domains` does not allow, or that a rule in `ingress` serves "
        "already. The task's own settings decide that."
    )
    TUNNEL_NOTHING_LISTED = "An entry of `hostnames_from` selects no object yet, and no published name depends on it."
    TUNNEL_DRY_RUN_UNSURE = (
        "A dry run could not see something: a namespace or a CRD that is still to be made, or a secret that its "
        "token may not read. The real run checks it."
    )
