"""Finds variables that look like a slip for one of ours, since Ansible ignores a misspelt name in silence."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from difflib import SequenceMatcher

PLAYBOOK_VARIABLES = (
    "adoption_connection",
    "cluster_connection",
    "cluster_require_uid",
    "cluster_uid",
    "keelson_volume",
    "pki_warn_days",
    "reconcile_clusters",
    "reconcile_emergency_path",
    "reconcile_emergency_reason",
    "reconcile_fail_on_drift",
    "reconcile_metrics",
    "reconcile_report",
    "reconcile_result",
    "reconcile_start",
)

# These belong to the Linux audit daemon's roles, and to kubespray and Cilium.
_FOREIGN_PREFIXES = ("auditd_", "cluster_id")
_MIN_WORD_LIKENESS = 0.7
_MIN_LIKENESS_WITH_OTHER_START = 0.85  # People seldom miss a word's first letters, so `roles` is no slip for `rules`.
# Any name that starts like an input of the audit counts, since to overlook one would let unaudited writes through.
_AUDIT_INPUTS = {
    "audit_path": "audit_paths",
    "audit_kust": "audit_kustomize",
    "audit_discov": "audit_discover",
    "audit_helm": "audit_helm",
    "audit_defin": "audit_definitions",
    "audit_live": "audit_live",
}


def near_misses(names: Iterable[str], role_variables: Collection[str]) -> dict[str, str]:
    """Maps each name that is nearly one of ours to the name that was probably meant."""
    known = sorted({*role_variables, *PLAYBOOK_VARIABLES})
    found = {}
    for name in sorted(set(names).difference(known)):
        if meant := _meant_by(name, known):
            found[name] = meant
    return found


def _meant_by(name: str, known: Collection[str]) -> str | None:
    if name.startswith(_FOREIGN_PREFIXES):
        return None
    for start, meant in _AUDIT_INPUTS.items():
        if name.startswith(start):
            return meant
    likeness, meant = max((_likeness(name, ours), ours) for ours in known)
    return meant if likeness >= _MIN_WORD_LIKENESS else None


def advice(name: str, meant: str) -> str:
    return f"The variable {name} has no effect. Did you mean {meant}?"


def _likeness(name: str, ours: str) -> float:
    """Rates a name by its one differing word. A name with a word more, or two others, is another program's."""
    words, our_words = name.lower().split("_"), ours.split("_")
    if "".join(words) == "".join(our_words):
        return 1.0
    if len(words) != len(our_words):
        return 0.0
    differing = [(word, our_word) for word, our_word in zip(words, our_words) if word != our_word]
    if len(differing) > 1:
        return 0.0
    word, our_word = differing[0]
    likeness = SequenceMatcher(None, word, our_word).ratio()
    return likeness if word[:2] == our_word[:2] or likeness >= _MIN_LIKENESS_WITH_OTHER_START else 0.0
