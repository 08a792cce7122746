"""Lists every warning that the collection can give, with the reason why it is no failure.

A schedule tells someone only when it fails. So what is wrong now is mended, or fails. A notice is for what is right
today and needs a person later. Results take no other warning, and only a row of this table can make one.
"""

from __future__ import annotations

from enum import Enum
from typing import NewType

Notice = NewType("Notice", str)


class Code(Enum):
    """Each member's value is its row in the manual."""

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")

    def notice(self, text: str) -> Notice:
        return Notice(f"{text} [{self.code}]")

    ADOPTION_AUTOMATED = (
        "The Application syncs by itself. The rehearsal holds for that sync too, but the proof fails until automation "
        "is off."
    )
    ADOPTION_BRANCH = (
        "The Application follows a branch or a tag, and the verdict is about the commit that it names now. If it moves "
        "before the sync, the proof fails."
    )
    ADOPTION_EXCLUDED = "Git has objects of a kind that Argo CD excludes. The sync leaves them alone."
    ADOPTION_EXTRA_FIELDS = (
        "An object has fields that git lacks, and that the sync leaves alone. The proof fails until git has them or "
        "the contract ignores them."
    )
    ADOPTION_HOOKS = (
        "The source has hooks, and the rehearsal is of a sync with Apply Only, which skips them. If one runs, the "
        "proof fails."
    )
    ADOPTION_OLD_BASELINE = (
        "A baseline of format 1 was kept, since it does not say whether a sync has run. It still serves a proof, "
        "whose receipt lists what it lacks."
    )
    ADOPTION_RELAXED = (
        "A drafted contract relaxes the proof, because you asked for that or the Application needs it. A draft proves "
        "nothing yet, and each receipt lists its relaxations."
    )
    ADOPTION_UNMARKED = (
        "The sync is harmless, but may not put Argo CD's mark on every object. The proof fails until a sync has "
        "done so."
    )
    ANOTHER_TOOL_LISTS_IT = (
        "A Secret that you took over is still on a list of Helm or Argo CD. It holds the right values now, "
        "and that tool could delete or revert it later."
    )
    API_SERVER_WARNS = "The API server accepted a request, and warned of something such as a deprecation."
    AUDIT_NO_POD = (
        "The inputs hold no pod for the rules on pods to judge. Whatever could make one and was not rendered is an "
        "error of its own."
    )
    AUDIT_PATH_UNUSED = (
        "No object has a field or a kind that one of your rules allows to be missing, which is how clean inputs look. "
        "A near miss for a name of Kubernetes is the error `RULE_MISSPELT`."
    )
    CERTIFICATE_EXPIRES_SOON = "A synced certificate is valid today, and expires within `kms_tls_warn_days`."
    HOSTS_OF_ANOTHER_KIND = (
        "The inventory has hosts that this playbook is not for, such as a managed cluster in a run of the PKI. "
        "Nothing was asked for them."
    )
    MORE_NOTICES = "A result holds a limited number of notices, and the rest were left out."
    NOTHING_MATCHES = (
        "No namespace matches a selector yet, or there is no KMSSecret. No Secret is owed until one appears."
    )
    PKI_CA_ENDS_EARLY = (
        "A CA ends too soon for new certificates to get their full life. They work until then, and a renewal fails "
        "once the end is within `pki_warn_days`."
    )
    PKI_DROP_DUE = "A rotation waits for its drop. Both keys work until then."
    PKI_DROP_UNTRIED = (
        "A host has no credential of the old CA to offer to its servers, since it joined late or release 0.2.0 began "
        "the rotation. Its trust files were replaced and its servers restarted all the same."
    )
    PKI_EXTERNAL_ETCD = (
        "Someone else keeps etcd's CA, so the API server's certificate for etcd is not renewed. A renewal fails once "
        "its end is within `pki_warn_days`."
    )
    PKI_FOREIGN_KEYS = "Someone put a login on a host whose groups do not need it. It is watched, but not renewed."
    PKI_KEPT_SANS = "A certificate has names that the inventory lacks. They are kept, so no client loses one."
    PKI_KUBELET_ENDPOINT = (
        "A kubelet that keeps its own kubeconfig dials another server than `pki_api_endpoint`. No run takes that name "
        "from the API servers' certificates while it does."
    )
    PKI_NOTHING_TO_DROP = "The drop found no rotation under way, as when it is run twice. Only one key is trusted."
    PKI_NO_CHAIN = (
        "The old CA cannot vouch for the new one, so the rotation waits with both trusted and the old signing."
    )
    PKI_OLD_TOKENS = "Some pods did not get a new token yet. Theirs works until the drop, which waits for them."
    PKI_RESTART_DUE = (
        "`pki_bootstrap` replaced files and, as always, restarted nothing. The components go on with the old ones "
        "until `pki_renew` restarts them."
    )
    PKI_SHORTER_LIFE = "Certificates last less than the inventory asks. They are valid, and their renewal mends it."
    REFRESH_TOKEN_NOT_SAVED = (
        "This run's OIDC login worked, and its new refresh token could not be saved. "
        "If the next login is refused, that run fails."
    )
    RESTART_HELD_BACK = (
        "A workload is paused, or has a partition, so its owner has chosen when its pods are replaced. "
        "It is restarted when that ends."
    )
    SERVER_NOT_VERIFIED = "You turned the check of the API server's certificate off, in the connection or kubeconfig."
    TUNNEL_CERTIFICATE_NEEDED = (
        "A new hostname is two levels below its zone, where Cloudflare's free certificate ends. The record is right, "
        "and the token cannot see whether you have another certificate."
    )
    TUNNEL_CONFIG_IS_YOURS = (
        "A local tunnel with no `connector` has Access checks in the returned `config`. The task's work ends there, "
        "and putting that file in place is yours."
    )
    TUNNEL_DRY_RUN_UNSURE = (
        "A dry run could not see something: a namespace or a CRD that is still to be made, or a secret that its "
        "token may not read. The real run checks it."
    )
    TUNNEL_NAME_NOT_TAKEN = (
        "An Ingress or a route names a host that `domains` does not allow, or that a rule in `ingress` serves "
        "already. The task's own settings decide that."
    )
    TUNNEL_NEEDS_NEWER_CONNECTOR = (
        "A rule checks one path, and no connector runs yet, so nothing is exposed. The one that you start must be "
        "2026.11.0 or later, or the next run fails."
    )
    TUNNEL_NOTHING_LISTED = "An entry of `hostnames_from` selects no object yet, and no published name depends on it."
    TUNNEL_PARTIAL_ZONE = (
        "A new hostname is in a zone whose name servers are not Cloudflare's. Our record is right, and the one at "
        "those servers is yours to make."
    )
    TUNNEL_RESTART_DUE = (
        "The secret of a tunnel whose connector you run was rotated. Open connections go on, and cloudflared needs "
        "the new secret when it next connects. A run fails once the tunnel is down."
    )
    TUNNEL_ZONE_NOT_SEARCHED = (
        "The token may not read the DNS of some zones, which hold none of the tunnel's names. A run that would leave "
        "a record behind in one fails."
    )
    UNKNOWN_IN_DRY_RUN = (
        "A dry run met something that an earlier task may create, such as a namespace or a CRD. "
        "A real run fails if it is still missing."
    )
