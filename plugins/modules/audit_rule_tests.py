#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: audit_rule_tests
short_description: Run the tests of an audit policy
version_added: 0.2.0
description:
  - Applies policies to small fixtures, and checks the codes that each must and must not give.
  - The format of a file of tests is in C(docs/audit-rules.md).
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes.read_only
options:
  paths:
    description: Files of tests, and folders in which they are named like C(shop.test.yml).
    type: list
    elements: str
    required: true
  chdir:
    description: The folder that O(paths) start in.
    type: path
"""

EXAMPLES = r"""
- name: Test the policies
  keelson.cluster.audit_rule_tests:
    paths: [policies]
"""

RETURN = r"""
passed:
  description: How many tests passed.
  returned: unless a file is invalid
  type: int
failures:
  description: Each failed test's C(file), C(line), C(name) and C(problems).
  returned: with RV(passed)
  type: list
  elements: dict
untested:
  description: The codes of the policies that no test expects a finding of.
  returned: with RV(passed)
  type: list
  elements: str
lines:
  description: The same, for people to read.
  returned: with RV(passed)
  type: list
  elements: str
"""

from ..module_utils.audit.rule_tests import run_rule_tests
from ..module_utils.core.outcomes import Answer
from ..module_utils.module import Task, run_module

OPTIONS = {"paths": {"type": "list", "elements": "str", "required": True}, "chdir": {"type": "path"}}


def run(task: Task) -> Answer:
    return run_rule_tests(task.params)


def main() -> None:
    run_module(run, OPTIONS, libraries=("jmespath", "yaml"))


if __name__ == "__main__":
    main()
