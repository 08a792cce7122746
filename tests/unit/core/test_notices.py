"""mypy lets only a `Notice` into a result's warnings. These tests keep the ways around that closed."""

import re

from ansible_collections.keelson.cluster.plugins.module_utils.core.notices import Code
from tests.sandbox.environment import CHECKOUT

SOURCES = {str(path.relative_to(CHECKOUT)): path.read_text() for path in CHECKOUT.glob("plugins/**/*.py")}


def files_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_only_the_table_makes_a_notice():
    assert files_with(r"\bNotice\(") == {"plugins/module_utils/core/notices.py"}


def test_only_two_places_hand_ansible_a_warning_and_both_take_it_from_a_report():
    exits = files_with(r"\.(warn|warning|deprecate|deprecated)\(")
    assert exits == {"plugins/module_utils/module.py", "plugins/action/pki_plan.py"}
    assert exits <= files_with(r"warnings_of\(")


def test_each_row_is_used_and_is_in_the_manual():
    page = (CHECKOUT / "docs/notices.md").read_text()
    assert [row.code for row in Code if not files_with(rf"Code\.{row.name}\b")] == []
    assert [row.code for row in Code if f"`{row.code}`" not in page] == []
