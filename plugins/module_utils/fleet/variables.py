"""Finds variables that were meant for us and would have no effect, since Ansible ignores those in silence."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from ..core.consent import Consent
from ..core.errors import KeelsonError
from .roles import Role

FOREIGN_VARIABLES = "keelson_foreign_variables"
PLAYBOOK_VARIABLES = (
    "adoption_connection",
    "cluster_connection",
    "cluster_other_names",
    "cluster_require_uid",
    "cluster_uid",
    FOREIGN_VARIABLES,
    "keelson_volume",
    "pki_warn_days",
    "reconcile_clusters",
    "reconcile_emergency_path",
    "reconcile_emergency_reason",
    "reconcile_fail_on_drift",
    "reconcile_metrics",
    "reconcile_report",
)

# These belong to Ansible, AWX, the Linux audit daemon's roles, kubespray and Cilium.
_FOREIGN = re.compile(r"(ansible|auditd|awx|tower)_|cluster_id|(kubernetes_version|remote_host_id)$")
_CONNECTION_OPTIONS = ("kubeconfig", "kubeconfig_content", "context")
_MIN_WORD_LIKENESS = 0.7
_MIN_LIKENESS_WITH_OTHER_START = 0.85  # People seldom miss a word's first letters, so `roles` is no slip for `rules`.
_SYNONYMS = ({"addr", "address", "url"}, {"connection", "conn"}, {"endpoint", "url", "address"}, {"uid", "uuid"})
# Any name that starts like an input of the audit counts, since to overlook one would let unaudited writes through.
_AUDIT_INPUTS = {
    "audit_path": "audit_paths",
    "audit_kust": "audit_kustomize",
    "audit_discov": "audit_discover",
    "audit_helm": "audit_helm",
    "audit_defin": "audit_definitions",
    "audit_live": "audit_live",
}


def check_variables(
    written: Mapping[str, object],
    role_variables: Collection[str],
    roles_in_use: Collection[Role],
    foreign: Consent,
    *,
    prefixes: tuple[str, ...] = ("",),
) -> None:
    """Refuses a slip for one of our variables that has one of these prefixes. `written` is not yet evaluated."""
    ours = {*role_variables, *PLAYBOOK_VARIABLES}
    others = sorted(name for name in written if name not in ours and not (_FOREIGN.match(name) or foreign.covers(name)))
    slips = {**near_misses(others, ours), **dict(_without_prefix(others, written, ours, roles_in_use))}
    refused = {
        name: meant
        for name, meant in slips.items()
        if meant.startswith(prefixes) and not _is_a_result(written[name]) and not _is_passed_on(name, written, ours)
    }
    if refused:
        advice = [f"The variable {name} has no effect. Did you mean {meant}?" for name, meant in refused.items()]
        raise KeelsonError(f"{' '.join(advice)} If a variable is another program's, add it to {FOREIGN_VARIABLES}.")


def near_misses(names: Collection[str], ours: Collection[str]) -> dict[str, str]:
    """Maps each name that is nearly one of ours to the name that was probably meant."""
    our_words = {name: name.split("_") for name in sorted(ours)}
    return {name: meant for name in names if (meant := _meant_by(name, our_words))}


def _without_prefix(
    names: Collection[str], written: Collection[str], ours: Collection[str], roles: Collection[Role]
) -> Iterator[tuple[str, str]]:
    for name in names:
        for meant in (role.variable(name) for role in roles):
            if meant in ours and meant not in written:
                yield name, meant
        if name in _CONNECTION_OPTIONS and "cluster_connection" not in written:
            yield name, f"cluster_connection: {{{name}: ...}}"


def _is_a_result(value: object) -> bool:
    return isinstance(value, Mapping) and "changed" in value


def _is_passed_on(name: str, written: Mapping[str, object], ours: Collection[str]) -> bool:
    """Returns whether one of our variables is built from this one, which then does have an effect."""
    reference = re.compile(rf"\{{[{{%][^}}]*(?<![\w.]){re.escape(name)}\b")
    return any(reference.search(text) for own in ours if own in written for text in _texts(written[own]))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (Mapping, list)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _meant_by(name: str, our_words: Mapping[str, list[str]]) -> str | None:
    for start, meant in _AUDIT_INPUTS.items():
        if name.startswith(start):
            return meant
    words = name.lower().split("_")
    likeness, meant = max((_likeness(words, own), ours) for ours, own in our_words.items())
    return meant if likeness >= _MIN_WORD_LIKENESS else None


def _likeness(words: list[str], ours: list[str]) -> float:
    """Rates a name by its worst word. A name with a word more, or with one of another meaning, is someone else's."""
    if "".join(words) == "".join(ours) or sorted(words) == sorted(ours):
        return 1.0
    if len(ours) > 2 and words == [ours[0], *ours[2:]]:  # Such as kms_key_loss, or kms_addr.
        return _MIN_WORD_LIKENESS
    if len(words) != len(ours) or (words[0][:1] != ours[0][:1] and set(words).isdisjoint(ours)):
        return 0.0
    return min(_word_likeness(word, our_word) for word, our_word in zip(words, ours))


def _word_likeness(word: str, ours: str) -> float:
    if word == ours:
        return 1.0
    if any({word, ours} <= synonyms for synonyms in _SYNONYMS):
        return _MIN_WORD_LIKENESS
    likeness = SequenceMatcher(None, word, ours).ratio()
    if sorted(word) == sorted(ours):  # Two letters are swapped.
        return max(likeness, _MIN_WORD_LIKENESS)
    return likeness if word[:2] == ours[:2] or likeness >= _MIN_LIKENESS_WITH_OTHER_START else 0.0
