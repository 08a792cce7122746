"""Says what a rehearsal does not understand of an Application, and where Argo CD disagrees with it. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.document import Node, at
from ...core.notices import Code, Notice
from ...core.text import listed
from ...kube.resources import Object, annotations_of
from ...manifests.application_fields import unknown_annotations, unknown_fields, unknown_sync_options
from ..contract import Contract
from ..model import NOT_UNDERSTOOD, Failure, Identity, Manifests
from .argocd import condition_types, has_same_sources, is_automated, resource_states, revisions_in, sync_options_of
from .normalise import Normalised
from .settings import ArgoSettings

# With one of these, Argo CD could not work out the sync itself.
_ERRORS = ("ComparisonError", "InvalidSpecError", "UnknownError")


def not_understood(subject: object, name: str, reason: str = "") -> Failure:
    """`name` is what `accept_unknown` takes."""
    return Failure(NOT_UNDERSTOOD, str(subject), (name,), reason)


def unknowns(
    application: Object | None, contract: Contract, settings: ArgoSettings, manifests: Manifests, desired: Normalised
) -> Iterator[Failure]:
    subject = contract.subject
    yield from (not_understood("ConfigMap argocd-cm", key) for key in settings.unknown_keys)
    if settings.tracking.method is None:
        yield not_understood(subject, "tracking_method", "Neither argocd-cm nor the controller's image tells it.")
    if None in manifests.current_revisions:
        reason = "It is a range, or git cannot ask the repository what it names now. Pin it."
        yield not_understood(subject, "targetRevision", reason)
    if manifests.has_submodules:
        yield not_understood(subject, "submodules", "Argo CD fetches the repository's submodules, and we do not.")
    if application is None:
        yield not_understood(subject, "application", "It does not exist yet, so its sync options are unknown.")
    else:
        yield from _unknowns_of(application, subject, has_hooks=bool(desired.hooks))


def _unknowns_of(application: Object, subject: str, *, has_hooks: bool) -> Iterator[Failure]:
    for name in (
        *unknown_fields(application),
        *unknown_annotations(annotations_of(application)),
        *unknown_sync_options(sync_options_of(application)),
    ):
        yield not_understood(subject, name)
    for error in sorted(set(condition_types(application)).intersection(_ERRORS)):
        yield not_understood(subject, error, "Argo CD has this condition. See its message there.")
    for identity, state in resource_states(application).items():
        if state == "Unknown":
            yield not_understood(identity, "status", "Argo CD cannot compare it. Its project may not permit it.")
    if has_hooks and is_automated(application):
        yield not_understood(subject, "hooks", "An automated sync runs its hooks. Turn automation off.")


def disagreements(application: Object | None, contract: Contract, manifests: Manifests) -> Iterator[Failure]:
    """Yields where the sync has other sources or objects than the contract, so that a rehearsal says nothing of it."""
    if application is None:
        return
    compared = revisions_in(at(application, "status.sync"))
    revisions = manifests.current_revisions
    if None in revisions:
        revisions = compared
    if not has_same_sources(application, contract) or revisions != contract.revisions:
        yield Failure("SOURCE_MISMATCH", contract.subject)
    refuses_shared = "FailOnSharedResource=true" in sync_options_of(application)
    if refuses_shared and "SharedResourceWarning" in condition_types(application):
        yield Failure("WOULD_FAIL", contract.subject, detail="It shares an object, and has FailOnSharedResource=true.")
    yield from _other_objects(application, contract, is_current=compared == contract.revisions)


def _other_objects(application: Object, contract: Contract, *, is_current: bool) -> Iterator[Failure]:
    entries = at(application, "status.resources") or ()
    doomed = {Identity.of(Node(entry)) for entry in entries if entry.get("requiresPruning") and not entry.get("hook")}
    theirs, ours = set(resource_states(application)) - doomed, set(contract.resources)
    # If Argo CD has rendered the same commit to other objects, then one of us has rendered it wrongly.
    disputed = theirs ^ ours if is_current and entries else theirs - ours
    yield from (Failure("WOULD_DELETE", str(identity)) for identity in sorted(doomed - ours))
    yield from (Failure("RESOURCE_SET_MISMATCH", str(identity)) for identity in sorted(disputed))


def notices_on(application: Object | None, contract: Contract, desired: Normalised) -> Iterator[Notice]:
    if application and is_automated(application):
        yield Code.ADOPTION_AUTOMATED.notice(
            "The Application syncs by itself, which the proof refuses. Turn that off until the proof is done."
        )
    if "ApplyOutOfSyncOnly=true" in sync_options_of(application):
        yield Code.ADOPTION_UNMARKED.notice(
            "With ApplyOutOfSyncOnly=true, Argo CD may mark no object as its own. Remove it for the first sync."
        )
    if "target_revision" in contract.relaxations:
        yield Code.ADOPTION_BRANCH.notice(
            f"This is about {', '.join(contract.revisions)}. Pin that as `targetRevision`, so that it cannot move."
        )
    if desired.hooks:
        yield Code.ADOPTION_HOOKS.notice(
            f"Hooks were not rehearsed: {listed(desired.hook_names)}. Sync with Apply Only, which skips them."
        )
    if desired.excluded:
        yield Code.ADOPTION_EXCLUDED.notice(
            f"Argo CD excludes these, and will leave them alone: {listed(desired.excluded)}."
        )
