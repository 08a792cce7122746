"""Decides which trust roots of a rotation enter their next stage."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime

from ...core.errors import KeelsonError, attempt
from ...core.text import listed, quoted
from ..model.facts import FileFacts
from ..model.plans import HostPlan
from ..model.stored import Stage
from ..x509.certificates import public_id
from .clusters import Cluster
from .rotation_guards import GUARDS, Move, has_skipped_trust
from .situation import Situation
from .trust_roots import LoadedTrustRoot, key_ids_in


def next_stages(situation: Situation) -> dict[str, Stage]:
    """Returns the trust roots that move, each with its new stage, and refuses if one should move but may not."""
    roots, named, target = situation.roots, situation.options.trust_roots, situation.phase.stage or Stage.TRUST
    stages = {}
    for name in named:
        stage = _next_stage(name, roots[name], target, situation.now)
        if stage and not (target is Stage.SIGN and situation.awaits_consent_to_sign(name)):
            stages[name] = stage
    guarded = stages | _entered_unguarded(situation)
    if not guarded:
        return {}
    _check_every_host_is_planned(situation.cluster, situation.host_plans)
    if not _hosts_are_ready(situation):
        return {}
    _check_guards(Move(**vars(situation), stages=guarded), target)
    return stages


def _check_guards(move: Move, target: Stage) -> None:
    """Gives every cause at once, so that the user need not find them run by run."""
    results = [attempt(guard, move) for guard in GUARDS[target]]
    if causes := [str(result) for result in results if isinstance(result, KeelsonError)]:
        raise KeelsonError("\n".join(dict.fromkeys(causes)))


def check_names(situation: Situation) -> None:
    if unknown := set(situation.options.trust_roots) - situation.roots.keys():
        raise KeelsonError(f"`pki_rotate` names {listed(map(quoted, unknown))}. Use any of: {listed(situation.roots)}.")


def check_not_behind(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot]) -> None:
    """Refuses an authority that is behind its servers, since an old backup would bring a dropped key back."""
    servers = [host for host in cluster.hosts if host.is_server]
    for name, root in roots.items():
        if root.rotation is None or root.rotation.stage.has_reached(Stage.DROP):
            continue
        file = cluster.layout.trust_roots[name].pair.public
        only_new = {public_id(root.rotation.new)}
        ahead = [host.name for host in servers if key_ids_in(host.found.files.get(file, FileFacts())) == only_new]
        if ahead:
            raise KeelsonError(
                f"The old {name} is already dropped on {listed(ahead)}, but not on the authority. If that was "
                "restored from an older backup, empty it and restore the newest."
            )


def _next_stage(name: str, root: LoadedTrustRoot, wanted: Stage, now: datetime) -> Stage | None:
    """Returns None for a trust root that is not just before the wanted stage, as after an interrupted run."""
    if wanted is Stage.TRUST and root.certificate and now >= root.certificate.not_after:
        return Stage.SIGN  # Under an expired CA nothing runs, so there is no uptime to keep.
    if root.rotation is None:
        return wanted if wanted is Stage.TRUST else None
    if wanted is Stage.DROP and not root.rotation.stage.has_reached(Stage.SIGN):
        raise KeelsonError(f"The new {name} does not sign yet. Run pki_rotate without `pki_drop_old`.")
    return wanted if wanted.follows(root.rotation.stage) else None


def _entered_unguarded(situation: Situation) -> dict[str, Stage]:
    """Returns the server CA if it went straight to signing. Only now is there an API server for the guards to ask."""
    name = situation.cluster.layout.server_ca
    rotation = situation.roots[name].rotation
    is_due = situation.phase.stage is Stage.SIGN and name in situation.options.trust_roots
    return {name: Stage.SIGN} if is_due and rotation and has_skipped_trust(rotation) else {}


def _check_every_host_is_planned(cluster: Cluster, host_plans: Mapping[str, HostPlan]) -> None:
    refused = [host.name for host in cluster.hosts if host.name not in host_plans]
    if lacking := [*cluster.unseen, *refused]:
        raise KeelsonError(
            f"A rotation needs every host, and lacks {listed(lacking)}. Mend them. A worker that is off can be left "
            "out with --limit, if `pki_ignore_nodes` has its name."
        )


def _hosts_are_ready(situation: Situation) -> bool:
    """Returns whether every host has finished the stage before. Where a real run would stop, this refuses."""
    behind = situation.behind
    if not behind or situation.phase.stage is Stage.TRUST:
        return True
    if situation.is_dry:  # An earlier phase of a real run would have brought them along.
        return situation.phase.stage is Stage.DROP
    raise KeelsonError(f"{listed(behind)} must first finish the stage before. Run pki_rotate without `pki_drop_old`.")
