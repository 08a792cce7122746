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
    "reconcile_emergency_path",
    "reconcile_emergency_reason",
    "reconcile_fail_on_drift",
    "reconcile_report",
)

# These belong to the Linux audit daemon's roles, and to kubespray and Cilium.
_FOREIGN_PREFIXES = ("auditd_", "cluster_id")
_MIN_WORD_LIKENESS = 0.7


def near_misses(names: Iterable[str], role_variables: Collection[str]) -> dict[str, str]:
    """Maps each name that is nearly one of ours to the name that was probably meant."""
    known = sorted({*role_variables, *PLAYBOOK_VARIABLES})
    found = {}
    for name in sorted(set(names).difference(known)):
        if not name.startswith(_FOREIGN_PREFIXES):
            likeness, meant = max((_likeness(name, ours), ours) for ours in known)
            if likeness >= _MIN_WORD_LIKENESS:
                found[name] = meant
    return found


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
    return SequenceMatcher(None, *differing[0]).ratio()
