"""Holds the built-in packs. They are policies like any other, kept in Python files because Ansible ships no others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...manifests.reading import read_text
from ..language.policy import Policy, load_policy
from ..schema.check import FIXES
from .best_practices import BEST_PRACTICES
from .makers import MAKERS
from .pod_security import BASELINE, REPLACED_IN_RESTRICTED, RESTRICTED
from .references import REFERENCES

PACKS = {
    "pss-baseline": BASELINE,
    "pss-restricted": RESTRICTED,
    "best-practices": BEST_PRACTICES,
    "references": REFERENCES,
    "schema": "version: 1",
}
# These come from checks that are written in Python, which `judging` runs.
OWN_CODES = {
    "best-practices": ("API_VERSION_REMOVED",),
    "references": ("SERVICE_TARGET_PORT_MISSING", "OBJECT_DEFINED_TWICE"),
    "schema": (*FIXES, "API_VERSION_REMOVED", "OBJECT_DEFINED_TWICE"),
}


def load_packs(names: Sequence[str]) -> Policy:
    is_restricted = "pss-restricted" in names
    rules = []
    implied = ["pss-baseline"] if is_restricted else []
    for name in dict.fromkeys([*implied, *names]):
        replaced = REPLACED_IN_RESTRICTED if is_restricted and name == "pss-baseline" else ()
        rules += [rule for rule in load_policy(name, read_text(PACKS[name], name)).rules if rule.code not in replaced]
    makers = load_policy("makers", read_text(MAKERS, "makers")).makers if rules else ()
    return Policy([replace(rule, optional=True, is_built_in=True) for rule in rules], makers=makers)
