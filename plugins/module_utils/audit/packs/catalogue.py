"""Holds the built-in packs. They are policies like any other, kept in Python files because Ansible ships no others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...manifests.reading import read_text
from ..language.policy import Policy, load_policy
from .best_practices import BEST_PRACTICES
from .pod_security import BASELINE, REPLACED_IN_RESTRICTED, RESTRICTED
from .references import REFERENCES

PACKS = {
    "pss-baseline": BASELINE,
    "pss-restricted": RESTRICTED,
    "best-practices": BEST_PRACTICES,
    "references": REFERENCES,
}


def load_packs(names: Sequence[str]) -> Policy:
    is_restricted = "pss-restricted" in names
    rules = []
    implied = ["pss-baseline"] if is_restricted else []
    for name in dict.fromkeys([*implied, *names]):
        replaced = REPLACED_IN_RESTRICTED if is_restricted and name == "pss-baseline" else ()
        rules += [rule for rule in load_policy(name, read_text(PACKS[name], name)).rules if rule.code not in replaced]
    return Policy([replace(rule, optional=True) for rule in rules])
